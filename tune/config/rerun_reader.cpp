#include "tune/config/rerun_reader.hpp"

#include <fmt/format.h>

#include <string>
#include <utility>
#include <vector>

#include "tune/rerun/algorithms.hpp"

namespace tune {
namespace {

Space constants_of(const Json& value) {
  if (!value.is_object()) return Space(Space::Constant{value});
  Space::Object object;
  for (const auto& [key, member] : value.get_ref<const Json::object_t&>()) {
    object.keys.push_back(key);
    object.members.push_back(constants_of(member));
  }
  return Space(std::move(object));
}

void adopt(RerunAlgorithms algorithms, const std::vector<Rerun>& reruns, Experiment& experiment) {
  experiment.searcher = std::move(algorithms.searcher);
  experiment.scheduler = std::move(algorithms.scheduler);
  experiment.problem.scheduler = experiment.scheduler->traits();
  Space::Choice spaces{.options = {experiment.problem.space}};
  for (const Rerun& rerun : reruns)
    spaces.options.push_back(constants_of(rerun.schedule.back().config.json()));
  experiment.problem.space = Space(std::move(spaces));
}

}  // namespace

void read_reruns(Options& config, Experiment& experiment) {
  const bool is_race = config.has("confirm");
  const std::string key = is_race ? "confirm" : "rerun";
  const Json& given = config.required(key, "says what to train again");
  experiment.purpose = is_race ? Purpose::confirm : Purpose::retrain;
  try {
    if (is_race) {
      const Finalists finalists = Finalists::from_json(given);
      adopt(algorithms_for(finalists), finalists.reruns, experiment);
    } else {
      const Rerun rerun = Rerun::from_json(given);
      adopt(algorithms_for(rerun), {rerun}, experiment);
    }
  } catch (const Error& error) {
    config.fail(key, fmt::format("only `tune {}` writes this: {}.", is_race ? "confirm" : "retrain",
                                 error.what()));
  }
}

}  // namespace tune
