#include "tune/core/lineage.hpp"

#include <algorithm>

#include "tune/core/inheritance.hpp"
#include "tune/core/random.hpp"

namespace tune {
namespace {

Stretch stretch_under(const TrialState& trial, const Inheritance* inherited, std::int64_t to) {
  return {.trial = trial.id,
          .config = &trial.config_under(inherited),
          .from = inherited != nullptr ? inherited->iteration() : 0,
          .to = to};
}

}  // namespace

std::vector<Stretch> lineage(const Moment& moment, const ExperimentState& state) {
  const Inheritance* inherited = moment.trial->inheritance_at(moment.result->iteration);
  std::vector stretches{stretch_under(*moment.trial, inherited, moment.result->iteration)};
  for (; inherited != nullptr; inherited = inherited->of_donor) {
    stretches.push_back(stretch_under(state.trial(inherited->source.trial), inherited->of_donor,
                                      inherited->source_iteration));
  }
  std::ranges::reverse(stretches);
  return stretches;
}

std::vector<Stretch> own_stretches(const TrialState& trial) {
  const Inheritance* inherited = trial.inheritance;
  std::vector stretches{stretch_under(trial, inherited, trial.result_count())};
  for (; inherited != nullptr; inherited = inherited->previous) {
    stretches.push_back(stretch_under(trial, inherited->previous, inherited->iteration()));
  }
  std::ranges::reverse(stretches);
  return stretches;
}

Json schedule_as_json(const std::vector<Stretch>& stretches) {
  Json schedule = Json::array();
  for (const Stretch& stretch : stretches) {
    schedule.push_back({{"trial", stretch.trial.value},
                        {"first_iteration", stretch.from + 1},
                        {"last_iteration", stretch.to},
                        {"config", stretch.config->json()}});
  }
  return schedule;
}

TrialId first_ancestor(TrialId trial, const Inheritance* inherited) {
  for (; inherited != nullptr; inherited = inherited->of_donor) trial = inherited->source.trial;
  return trial;
}

// An odd stride modulo 2^31 gives each trial a seed of its own that every generator accepts.
std::int64_t seed_for(std::uint64_t experiment_seed, TrialId trial, std::int64_t from) {
  Random random = Random(experiment_seed).split("trial seeds");
  if (from > 0) random = random.split(static_cast<std::uint64_t>(from));
  return static_cast<std::int64_t>(
      (random.bits() + (static_cast<std::uint64_t>(trial.value) * 0x4F1BBCDDU)) % (1U << 31U));
}

}  // namespace tune
