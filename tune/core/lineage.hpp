#pragma once

#include <cstdint>
#include <vector>

#include "tune/core/experiment_state.hpp"

namespace tune {

/// The iterations `from` + 1 to `to` of one trial, all trained with one config. Unless `from` is 0,
/// it begins with an exploit.
struct Stretch {
  TrialId trial;
  const Config* config = nullptr;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

/// The stretches that trained the state behind a result, through all its ancestors, oldest first.
std::vector<Stretch> lineage(const Moment& moment, const ExperimentState& state);

/// The stretches of the trial's own results, oldest first. The last may be empty.
std::vector<Stretch> own_stretches(const TrialState& trial);

/// As in `tune best --json`.
Json schedule_as_json(const std::vector<Stretch>& stretches);

/// The trial that first trained the weights which `trial` has under `inherited`.
TrialId first_ancestor(TrialId trial, const Inheritance* inherited);

/// The seed of the stretch that begins after iteration `from`. For 0 it is the trial's seed, and
/// otherwise it seeds a clone's loop. It is below 2^31, and differs between trials.
std::int64_t seed_for(std::uint64_t experiment_seed, TrialId trial, std::int64_t from);

}  // namespace tune
