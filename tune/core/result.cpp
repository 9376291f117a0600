#include "tune/core/result.hpp"

#include <cmath>

namespace tune {

std::optional<double> Result::number(std::string_view path) const {
  if (path == "training_iteration") return static_cast<double>(iteration);
  if (path == "time_total_s") return time_total_s;
  const Json* value = find_path(metrics, path);
  if (value == nullptr) return std::nullopt;
  if (value->is_boolean()) return value->get<bool>() ? 1 : 0;
  return as_number(*value);
}

bool Result::is_done() const {
  const Json* done = find_path(metrics, "done");
  return done != nullptr && *done == true;
}

std::optional<double> Objective::score(const Result& result) const {
  const auto value = result.number(metric);
  if (!value) return std::nullopt;
  if (!std::isfinite(*value)) return NAN;
  return maximise ? *value : -*value;
}

bool Objective::beats(const Result& result, const Result* rival) const {
  const auto ours = score(result);
  if (!ours || std::isnan(*ours)) return false;
  const auto theirs = rival != nullptr ? score(*rival) : std::nullopt;
  return !theirs || std::isnan(*theirs) || *ours > *theirs;
}

}  // namespace tune
