#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "tune/core/facts.hpp"
#include "tune/core/scheduler.hpp"
#include "tune/execution/pool/pool.hpp"

namespace tune {

/// The trainable is returning by itself.
struct LetReturn {
  /// Whether it is saved only for the sake of its summary.
  bool saves_after_loop = false;
};
/// The trial has reached a limit, and its function or script may end by itself.
struct LetFinish {};
/// What becomes of a trial after a result.
using Verdict = std::variant<Continue, Save, Pause, LetReturn, LetFinish, EndReason>;

/// The controller's side of one attempt at a trial, from getting a worker to giving it back.
///
///     launching -> verifying -> training -> finishing -> cleaning_up
///                                |    ^         ^             ^
///                                v    |         |             |
///                           saving -> committing --------------+
///
/// Only a trial at a limit is `finishing`: it runs the code after its loop.
struct Attempt {
  enum class Phase : std::uint8_t {
    launching,
    verifying,
    training,
    saving,
    committing,
    finishing,
    cleaning_up
  };

  protocol::AttemptId id;
  Phase phase = Phase::launching;
  /// When the phase, or in training the iteration, began.
  double since = 0;
  bool can_save = false;
  /// Whether the trainable never ends by itself, as a class does not.
  bool is_endless = false;
  /// Set once a function or script has been answered at a limit. An error then fails nothing.
  bool is_past_limit = false;
  /// Whether it was restored only to run the code after its loop.
  bool began_at_limit = false;
  /// The best of the results that it has reported itself.
  std::shared_ptr<const Result> best;
  /// Carried out once the save in hand is committed.
  Verdict verdict;
  /// Set if the worker was lost while the store was busy for this attempt.
  std::optional<Failure> loss;

  [[nodiscard]] bool awaits_store() const {
    return phase == Phase::verifying || phase == Phase::committing;
  }

  /// Completes "while …".
  [[nodiscard]] std::string_view activity() const {
    switch (phase) {
      case Phase::launching:
      case Phase::verifying:
        return "starting";
      case Phase::saving:
      case Phase::committing:
        return "saving a checkpoint";
      case Phase::finishing:
        return "running on after its limit";
      case Phase::cleaning_up:
        return "cleaning up";
      case Phase::training:
        break;
    }
    return "setting up or training";
  }
};

}  // namespace tune
