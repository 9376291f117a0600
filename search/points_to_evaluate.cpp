#include "search/points_to_evaluate.hpp"

#include <fmt/format.h>

namespace tune {

std::vector<Space> read_points(Options& options, const Space& space) {
  const std::string key = "points_to_evaluate";
  std::vector<Space> points;
  const Json* given = options.raw(key);
  if (given == nullptr) return points;
  if (!given->is_array()) reject_value(options.place_of(key), "a list of configs", *given);
  for (const Json& point : *given) {
    try {
      points.push_back(space.pinned(point));
    } catch (const Error& error) {
      options.fail(fmt::format("{}[{}]", key, points.size()), error.what());
    }
  }
  return points;
}

}  // namespace tune
