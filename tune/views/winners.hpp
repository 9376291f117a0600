#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/experiment_state.hpp"
#include "tune/store/experiment_dir.hpp"

// Which results the views call the best. Each takes the experiment's scope by default.

namespace tune {

/// Every trial. Those with no score come last.
std::vector<const TrialState*> best_first(const ExperimentState& state,
                                          std::optional<Scope> scope = {});

/// The result that the trial is ranked by. A retrained trial is there for its final state, so by
/// default that is its last result, with the metric or without.
std::optional<Moment> best_of(const TrialState& trial, const ExperimentState& state,
                              std::optional<Scope> scope = {});

/// That result of each of the best `count` trials, best first.
std::vector<Moment> top_of(const ExperimentState& state, std::int64_t count,
                           std::optional<Scope> scope = {});

/// The same, but it throws an Error if no trial has one.
std::vector<Moment> expect_top(const ExperimentState& state, std::int64_t count,
                               std::optional<Scope> scope = {});

/// Why a retrained trial's last result is not one to ship, if so.
std::optional<std::string> find_bad_retraining(const TrialState& trial,
                                               const ExperimentState& state);

/// Where the journal says that the result's checkpoint is.
std::optional<std::filesystem::path> checkpoint_in_journal(const Moment& moment,
                                                           const ExperimentDir& dir);
/// The same, if it is still on the disk.
std::optional<std::filesystem::path> checkpoint_on_disk(const Moment& moment,
                                                        const ExperimentDir& dir);

}  // namespace tune
