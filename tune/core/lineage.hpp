#pragma once

#include <cstdint>
#include <vector>

#include "tune/core/experiment_state.hpp"

namespace tune {

/// The iterations of one trial after `from` and up to `to`, all under one config. Unless `from` is
/// 0, it begins with an exploit.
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

/// The trial that first trained the weights which `trial` has under `inherited`.
TrialId first_ancestor(TrialId trial, const Inheritance* inherited);

/// The seed of the stretch that begins after iteration `from`: of its set-up and loop for 0, and
/// otherwise of a clone's loop. It is below 2^31, and no two trials have the same one there.
std::int64_t seed_for(std::uint64_t experiment_seed, TrialId trial, std::int64_t from);

}  // namespace tune
