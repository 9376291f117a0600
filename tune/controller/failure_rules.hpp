#pragma once

#include <cstdint>

#include "tune/controller/trial_queue.hpp"
#include "tune/execution/pool/failure.hpp"

namespace tune {

/// What is known of a failed attempt, besides the kind of its failure.
struct FailureContext {
  /// The run has had a signal, which a cluster or a shutdown sends to the workers too.
  bool is_run_interrupted = false;
  /// The trial's pause is journalled, and the worker was only cleaning up.
  bool is_paused = false;
  /// A function or script was running the code after its loop, at `max_t` or `stop`.
  bool is_past_limit = false;
  /// The trial's end is journalled, and the worker was only cleaning up.
  bool has_ended = false;
  /// The worker had run other trials, and retries on new ones have not only confirmed such errors.
  bool may_be_leak = false;
  bool has_retries_left = false;
};

/// Who pays for a failure, and when the trial's next attempt comes.
struct FailureRule {
  enum class Cost : std::uint8_t {
    nothing,
    /// The error is shown, and the trial ends with its results.
    error_shown,
    /// The trial's share of a GPU is doubled.
    larger_share,
    /// The worker is replaced, and the trial is tried on a new one.
    new_worker,
    /// The trial is tried again beside half as many others.
    smaller_stack,
    /// One of the trial's `max_failures`.
    one_retry,
    /// The trial is an ERROR.
    the_trial,
    /// The run stops, and can be resumed.
    the_run
  };

  Cost cost;
  Turn turn;

  bool operator==(const FailureRule&) const = default;
};

/// The table of failures. The first row that fits applies.
constexpr FailureRule rule_for(FailureKind kind, const FailureContext& now) {
  using enum FailureRule::Cost;
  // clang-format off
  if (kind == FailureKind::run)     return {.cost = the_run,      .turn = Turn::never};
  if (kind == FailureKind::config)  return {.cost = nothing,      .turn = Turn::first};
  if (kind != FailureKind::trial && now.is_run_interrupted)
                                    return {.cost = nothing,      .turn = Turn::first};
  if (kind == FailureKind::startup) return {.cost = nothing,      .turn = Turn::after_cooldown};
  if (kind == FailureKind::node)    return {.cost = nothing,      .turn = Turn::first};
  if (now.is_paused)                return {.cost = nothing,      .turn = Turn::last};
  if (kind == FailureKind::stack)   return {.cost = now.has_ended ? nothing : smaller_stack, .turn = Turn::first};
  if (now.is_past_limit)            return {.cost = error_shown,  .turn = Turn::never};
  if (now.has_ended)                return {.cost = the_trial,    .turn = Turn::never};
  if (kind == FailureKind::device)  return {.cost = larger_share, .turn = Turn::first};
  if (now.may_be_leak)              return {.cost = new_worker,   .turn = Turn::first};
  if (now.has_retries_left)         return {.cost = one_retry,    .turn = Turn::backed_off};
  return                                   {.cost = the_trial,    .turn = Turn::never};
  // clang-format on
}

}  // namespace tune
