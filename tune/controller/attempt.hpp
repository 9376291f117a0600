#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tune/core/facts.hpp"
#include "tune/execution/pool/failure.hpp"
#include "tune/protocol/messages.hpp"

// One attempt at a trial, from getting a worker to giving it back, as a pure state machine: `step`
// takes an event and returns the effects to perform. Its controller is the TuneController, or
// for `verify` and `debug` the SoloRunner.
//
//   launching -> preparing -> training -> deciding -> saving -> committing
//                                ^           |                      |
//                                |           v                      |
//                                +------ the verdict <--------------+
//                                            |
//                               finishing <--+--> cleaning_up -> ended
//
// In `preparing`, `deciding` and `committing` the attempt waits for its controller, and in the
// other phases for its worker. A failure ends the attempt at once, unless it is waiting for its
// controller: then the failure is held until the answer comes. So a checkpoint that the worker had
// finished writing is still committed, and one that it was in the middle of is discarded.

namespace tune::attempt {

enum class Phase : std::uint8_t {
  /// A new worker is starting.
  launching,
  /// The controller checks the checkpoint to start from.
  preparing,
  training,
  /// The controller judges a result, or the function's return.
  deciding,
  /// The worker writes a checkpoint.
  saving,
  /// The controller makes that checkpoint durable, and journals it together with the verdict.
  committing,
  /// The trial has reached `max_t` or `stop`, and runs the code after its loop.
  finishing,
  cleaning_up,
  ended
};

/// What a trial does after a result. It is also the event that answers the three Judge effects.
struct Verdict {
  enum class Next : std::uint8_t {
    train,
    pause,
    /// It has reached a limit, and its function or script may end by itself.
    finish,
    /// Its function is already returning.
    let_return,
    stop
  };

  Next next = Next::train;
  /// For `stop`.
  EndReason reason = EndReason::finished;
  /// Set if a checkpoint comes first. The verdict is then journalled only with that checkpoint.
  std::optional<protocol::Save> save;
  /// Whether that checkpoint is only for a function's summary. No attempt starts from it.
  bool is_after_loop = false;
  /// Whether a function or script has had all its training. Carrying the verdict out then sets the
  /// state's `is_past_limit`.
  bool is_at_limit = false;
};

struct State {
  Phase phase = Phase::launching;
  /// Whether the trainable can be saved at some results, if not at all of them.
  bool can_save = false;
  /// The `has_checkpoint` of the latest result.
  std::optional<bool> has_checkpoint;
  /// Whether the trainable never ends by itself, as a class does not.
  bool is_endless = false;
  /// Set once a verdict at a limit has been carried out. An error then does not fail the trial.
  bool is_past_limit = false;
  /// The latest.
  Verdict verdict;
  /// Set if the worker failed while the attempt was waiting for its controller.
  std::optional<Failure> held_failure;

  /// Whether the worker can save the state of its latest result.
  [[nodiscard]] bool can_save_now() const { return has_checkpoint.value_or(can_save); }
  /// Whether the worker trains, or is about to. While its result is judged, that is not yet known.
  [[nodiscard]] bool expects_result() const;
};

// Events, besides the Verdict and the worker's messages.

struct WorkerReady {};
/// The trainable raised an error, or its process is lost. The attempt has no worker any more.
struct WorkerFailed {
  Failure failure;
};
struct StartChosen {
  protocol::Start start;
};
struct SaveCommitted {};
/// The controller's answer where the trial's metric or checkpoint cannot be used.
struct Rejected {
  /// Completes "the worker …".
  std::string reason;
};
struct TimedOut {
  /// As in "iteration_timeout_s (60 s)".
  std::string limit;
};
/// The run is ending, and waits no longer.
struct Cancelled {};

using Event = std::variant<WorkerReady, WorkerFailed, StartChosen, Verdict, SaveCommitted, Rejected,
                           TimedOut, Cancelled, protocol::Tracking, protocol::Report,
                           protocol::Closing, protocol::Saved, protocol::Finished>;

// Effects.

/// Answered by StartChosen or Rejected.
struct ChooseStart {};
struct RecordStart {};
struct Send {
  protocol::Order order;
};
/// These three are answered by a Verdict or Rejected.
struct JudgeResult {
  protocol::Report report;
};
struct JudgeLateResult {
  Json metrics;
};
struct JudgeReturn {
  bool has_summary = false;
};
/// Journals the state's verdict, where no checkpoint goes with it.
struct RecordVerdict {};
/// Journals the new checkpoint and the state's verdict. Answered by SaveCommitted or Rejected.
struct CommitSave {
  /// Whether the function ran to its end before it saved.
  bool is_last = false;
};
/// Removes a half-written checkpoint.
struct DiscardSave {};
/// Answered by WorkerFailed.
struct KillWorker {
  FailureKind blamed;
  /// Completes "the worker …".
  std::string reason;
};

// The last effect of every attempt is one of these three. The controller treats a Complete as a
// Fail if the metric in its summary is no number.

struct Complete {
  protocol::Finished finished;
};
struct Fail {
  Failure failure;
  /// The phase that the worker was in.
  Phase phase;
};
struct Cancel {};

using Effect =
    std::variant<ChooseStart, RecordStart, Send, JudgeResult, JudgeLateResult, JudgeReturn,
                 RecordVerdict, CommitSave, DiscardSave, KillWorker, Complete, Fail, Cancel>;

struct Step {
  State state;
  std::vector<Effect> effects;
};

/// Throws a std::logic_error for an answer that the attempt is not waiting for.
Step step(State state, Event event);

Event to_event(protocol::Message message);
/// Does nothing to a Save or a Halt.
void set_until(protocol::Order& order, std::int64_t until);

[[nodiscard]] bool awaits_controller(Phase phase);
/// Completes "while …".
[[nodiscard]] std::string_view activity(Phase phase);

/// What the controller says to an effect at once. A later answer is fed like any other event.
using Answer = std::optional<Event>;

/// Steps `state` by `event`, calls `perform` for each effect, and goes on with the answers.
template <class Perform>
void feed(State& state, Event event, const Perform& perform) {
  for (Answer next(std::move(event)); next;) {
    Step taken = step(std::move(state), std::move(*next));
    next.reset();
    state = std::move(taken.state);
    for (Effect& effect : taken.effects) {
      if (Answer answer = std::visit(perform, std::move(effect))) next = std::move(answer);
    }
  }
}

}  // namespace tune::attempt
