#include "tune/config/spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tune/config/config_text.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

Json read_value(std::string_view text, std::size_t max_depth) {
  if (text.starts_with('{') || text.starts_with('[') || text.starts_with('"')) {
    return parse_config_text(text, max_depth);
  }
  // A shell user may well write .5 for 0.5.
  const std::string spelt = (text.starts_with('.') ? "0" : "") + std::string(text);
  const Json value = Json::parse(spelt, nullptr, false);
  if (value.is_discarded() || value.is_structured()) return text;
  return parse_json(spelt, max_depth, LongIntegers::refused);
}

}  // namespace

Spec::Spec(Json document, const std::filesystem::path& base_dir, std::string origin)
    : document_(std::move(document)),
      base_dir_(std::filesystem::weakly_canonical(std::filesystem::absolute(base_dir))),
      origin_(std::move(origin)) {
  if (!document_.is_object()) {
    throw UsageError(
        fmt::format("{}: a config is a JSON object, not {}.", origin_, to_excerpt(document_)));
  }
  if (document_.contains("warm_start") && find_path(document_, "search/warm_start") != nullptr) {
    throw UsageError(
        fmt::format(R"({}: warm_start: it is in "search" too. Keep one of them.)", origin_));
  }
  normalise();
  written_ = document_;
}

Spec Spec::from_file(const std::filesystem::path& file) {
  try {
    Json document = parse_config_text(read_file(file, max_config_bytes));
    const bool has_folder = std::filesystem::is_regular_file(file) && file.has_parent_path();
    return Spec(std::move(document), has_folder ? file.parent_path() : ".", file.string());
  } catch (const SystemError& error) {
    throw UsageError(error.what());
  } catch (const JsonError& error) {
    const bool is_yaml = file.extension() == ".yaml" || file.extension() == ".yml";
    throw UsageError(fmt::format("{}: {}", file.string(), is_yaml ? yaml_advice : error.what()));
  }
}

void Spec::set(std::string_view assignment) {
  const auto refuse = [&](std::string_view cause) {
    return UsageError(fmt::format("--set {}: {}", printable(assignment, 80), cause));
  };
  const auto equals = assignment.find('=');
  if (equals == std::string_view::npos || equals == 0) throw refuse("expected KEY=VALUE.");
  const std::vector<std::string> keys = split(assignment.substr(0, equals), '.');
  if (keys.size() >= max_json_depth) throw refuse("the key is nested too deep.");

  try {
    set(keys, read_value(assignment.substr(equals + 1), max_json_depth - keys.size()));
  } catch (const Error& error) {
    throw refuse(error.what());
  }
}

void Spec::set(const std::vector<std::string>& keys, Json value) {
  Json* parent = &document_;
  for (std::size_t i = 0; i + 1 < keys.size(); ++i) {
    parent = &(*parent)[keys[i]];
    if (parent->is_null()) *parent = Json::object();
    if (!parent->is_object()) {
      throw UsageError(fmt::format("\"{}\" is {}, not an object.", keys[i], to_excerpt(*parent)));
    }
  }
  (*parent)[keys.back()] = std::move(value);
  normalise();
  Json::json_pointer place;
  for (const std::string& key : keys) place /= key;
  assigned_.push_back(place.to_string() + '/');
}

bool Spec::is_assigned(const std::string& pointer) const {
  const std::string place = pointer + '/';
  return std::ranges::any_of(assigned_, [&](const std::string& assigned) {
    return place.starts_with(assigned) || assigned.starts_with(place);
  });
}

void Spec::normalise() {
  document_ = with_finite_numbers(std::move(document_));
  document_.erase("$schema");  // for editors
  for (const char* key : {"scheduler", "search"}) {
    const auto found = document_.find(key);
    if (found != document_.end() && found->is_string()) *found = Json{{"type", *found}};
  }
  // Accept "warm_start" inside "search" too, where users often put it.
  const auto search = document_.find("search");
  if (search != document_.end() && search->contains("warm_start")) {
    Json dirs = search->at("warm_start");
    search->erase("warm_start");
    document_["warm_start"] = std::move(dirs);
  }
}

}  // namespace tune
