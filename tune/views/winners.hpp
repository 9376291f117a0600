#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/experiment_state.hpp"
#include "tune/store/experiment_dir.hpp"

// Which results the views call the best. Each takes the experiment's scope by default.

namespace tune {

/// Every trial, with the result that it is ranked by. Those that have none come last, with null.
std::vector<Moment> best_first(const ExperimentState& state, std::optional<Scope> scope = {});

/// Whether there is a Pareto front in place of a winner: it is a search for several objectives.
bool has_front(const ExperimentState& state);

/// The result that the trial is ranked by. A retrained trial is there for its final state, so by
/// default that is its last result, with the metric or without.
std::optional<Moment> best_of(const TrialState& trial, const ExperimentState& state,
                              std::optional<Scope> scope = {});

/// That result of each of the best `count` trials, best first. None breaks a constraint.
std::vector<Moment> top_of(const ExperimentState& state, std::int64_t count,
                           std::optional<Scope> scope = {});

/// The same, but it throws an Error if no trial has one.
std::vector<Moment> expect_top(const ExperimentState& state, std::int64_t count,
                               std::optional<Scope> scope = {});

/// The winner; or with several objectives, the one result on the front. Throws an Error if there is
/// none, and for a longer front a UsageError that ends with `advice`.
Moment expect_winner(const ExperimentState& state, std::string_view advice,
                     std::optional<Scope> scope = {});

/// The result of a trial that the user has named: its `best_of`, or the one of its own front at
/// `iteration`. It says on standard error if that breaks a constraint or is not on the front.
/// Throws an Error if there is none.
Moment named_result(const TrialState& trial, std::optional<std::int64_t> iteration,
                    const ExperimentState& state, std::optional<Scope> scope = {});

/// What to say of an experiment whose results all break a constraint. Nothing for any other.
std::optional<std::string> find_none_feasible(const ExperimentState& state,
                                              std::optional<Scope> scope = {});

/// "front", "infeasible" or nothing, for the result that a trial is ranked by.
std::string_view standing_of(const Moment& moment, const std::vector<Moment>& front,
                             const ExperimentState& state);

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
