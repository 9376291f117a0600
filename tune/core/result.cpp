#include "tune/core/result.hpp"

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

}  // namespace tune
