#include "tune/commands/run/pins.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace tune {
namespace {

constexpr std::array retention_paths{"/checkpoint/num_to_keep", "/checkpoint/keep_best"};

// Returns false if the parent in the config is not an object. The config's reader reports that.
bool put(Json& document, const std::string& path, const Json& value) {
  const Json::json_pointer pointer(path);
  const Json parent = value_at(document, pointer.parent_pointer().to_string());
  if (!parent.is_object() && !parent.is_null()) return false;
  document[pointer] = value;
  return true;
}

double amount_kept(const Json& setting) { return setting.is_number() ? setting.get<double>() : 1; }

}  // namespace

PinnedSpec with_pins(const Spec& spec, const std::optional<Description>& found) {
  const Description before = found.value_or(Description{.config = Json::object()});
  Json document = spec.document();
  std::vector<Pin> pins;
  for (const Pin& pin : before.pins) {
    const Json given = value_at(document, pin.path);
    const bool is_overruled =
        std::ranges::count(retention_paths, pin.path) > 0 && spec.is_assigned(pin.path);
    if (!is_overruled && (given == pin.written || given == pin.value) &&
        put(document, pin.path, pin.value))
      pins.push_back(pin);
  }

  for (const std::string path : retention_paths) {
    if (std::ranges::count(pins, path, &Pin::path) > 0) continue;
    const Json stored = value_at(before.config, path);
    if (value_at(document, path).is_null() && !spec.is_assigned(path) && amount_kept(stored) > 1)
      put(document, path, stored);
    // `tune resume` reads the stored config, which already has the pinned value. Keep what the
    // user's file had.
    Json written = value_at(spec.written(), path);
    const auto earlier = std::ranges::find(before.pins, path, &Pin::path);
    if (earlier != before.pins.end() && written == stored) written = earlier->written;
    if (Json value = value_at(document, path); amount_kept(value) > amount_kept(written))
      pins.push_back({.path = path, .written = std::move(written), .value = std::move(value)});
  }
  return {.spec = Spec(std::move(document), spec.base_dir(), spec.origin()),
          .pins = std::move(pins)};
}

}  // namespace tune
