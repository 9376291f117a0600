#include "tune/config/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {

namespace {

// Ray Tune's option names that differ too much from ours for "Did you mean" to find.
std::string advice_for(const std::string& key, const std::vector<std::string>& known) {
  static const std::map<std::string, std::string> ours{
      {"config", "param_space"},           {"search_alg", "search"},
      {"workers", "resources_per_trial"},  {"num_workers", "workers"},
      {"checkpoint_config", "checkpoint"}, {"checkpoint_frequency", "frequency"},
      {"checkpoint_at_end", "at_end"}};
  const auto found = ours.find(key);
  return suggestion(found != ours.end() ? found->second : key, known);
}

}  // namespace

void reject_config(std::string_view place, std::string_view cause) {
  throw UsageError(fmt::format("{}: {}", printable(place), cause));
}

void reject_value(std::string_view place, std::string_view kind, const Json& value) {
  reject_config(place, fmt::format("expected {}, not {}.", kind, to_excerpt(value)));
}

Options::Options(const Json& object, std::string place)
    : object_(&object), place_(std::move(place)) {
  if (!object.is_object()) reject_value(place_, "an object", object);
}

const Json* Options::raw(const std::string& key) {
  if (std::ranges::find(known_, key) == known_.end()) known_.push_back(key);
  const auto found = object_->find(key);
  if (found == object_->end() || found->is_null()) return nullptr;
  resolve(key, *found);
  return &*found;
}

std::optional<std::int64_t> Options::integer(const std::string& key, Minimum minimum) {
  const Json* value = raw(key);
  if (value == nullptr) return std::nullopt;
  const auto whole = as_integer(*value);
  if (!whole) reject_value(place_of(key), "a whole number", *value);
  check_minimum(key, *value, minimum);
  return whole;
}

std::optional<double> Options::number(const std::string& key, Minimum minimum) {
  const Json* value = raw(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number()) reject_value(place_of(key), "a number", *value);
  check_minimum(key, *value, minimum);
  return value->get<double>();
}

std::optional<std::string> Options::text(const std::string& key) {
  const Json* value = raw(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) reject_value(place_of(key), "a string", *value);
  auto content = value->get<std::string>();
  if (content.empty()) fail(key, "it is empty.");
  return content;
}

std::int64_t Options::integer(const std::string& key, Minimum minimum, std::int64_t fallback) {
  const std::int64_t value = integer(key, minimum).value_or(fallback);
  resolve(key, value);
  return value;
}

double Options::number(const std::string& key, Minimum minimum, double fallback) {
  const double value = number(key, minimum).value_or(fallback);
  const auto whole = as_integer(value);
  resolve(key, whole ? Json(*whole) : Json(value));
  return value;
}

std::string Options::text(const std::string& key, const std::string& fallback) {
  std::string value = text(key).value_or(fallback);
  resolve(key, value);
  return value;
}

bool Options::flag(const std::string& key, bool fallback) {
  const Json* given = raw(key);
  if (given != nullptr && !given->is_boolean()) {
    reject_value(place_of(key), "true or false", *given);
  }
  const bool value = given != nullptr ? given->get<bool>() : fallback;
  resolve(key, value);
  return value;
}

const Json& Options::required(const std::string& key, std::string_view purpose) {
  if (const Json* value = raw(key)) return *value;
  for (const auto& entry : object_->get_ref<const Json::object_t&>()) {
    if (entry.first != key && nearest(entry.first, {key})) {
      fail(entry.first, "unknown key. " + suggestion(entry.first, {key}));
    }
  }
  fail(key, fmt::format("missing. It {}.", purpose));
}

Options Options::nested(const std::string& key) {
  static const Json empty = Json::object();
  const Json* value = raw(key);
  return {value != nullptr ? *value : empty, place_of(key)};
}

void Options::resolve(const std::string& key, Json value) { resolved_[key] = std::move(value); }

Json Options::finish() {
  for (const auto& entry : object_->get_ref<const Json::object_t&>()) {
    if (std::ranges::find(known_, entry.first) == known_.end()) {
      fail(entry.first, "unknown key. " + advice_for(entry.first, known_));
    }
  }
  return std::move(resolved_);
}

std::string Options::place_of(const std::string& key) const {
  return place_.empty() ? key : place_ + '.' + key;
}

void Options::fail(const std::string& key, std::string_view cause) const {
  reject_config(place_of(key), cause);
}

void Options::check_minimum(const std::string& key, const Json& value, Minimum minimum) const {
  const auto number = value.get<double>();
  if (minimum.is_included ? number >= minimum.value : number > minimum.value) return;
  reject_value(place_of(key),
               fmt::format("{} {}", minimum.is_included ? "at least" : "more than", minimum.value),
               value);
}

}  // namespace tune
