#include "tune/controller/attempt.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace tune::attempt {
namespace {

using enum Phase;
using Next = Verdict::Next;

// One step in the making. There is an `on` for each event.
class Transition {
 public:
  explicit Transition(State state) : state_(std::move(state)) {}

  Step result() && { return {.state = std::move(state_), .effects = std::move(effects_)}; }

  void on(WorkerReady /*event*/) {
    expect(launching);
    enter(preparing, ChooseStart{});
  }

  void on(StartChosen event) {
    expect(preparing);
    if (fail_if_held(launching)) return;
    state_.is_past_limit = event.start.is_at_limit;
    emit(RecordStart{});
    enter(state_.is_past_limit ? finishing : training, Send{std::move(event.start)});
  }

  void on(protocol::Tracking /*message*/) { state_.can_save = true; }

  void on(protocol::Report report) {
    if (state_.phase == finishing) {
      enter(deciding, JudgeLateResult{std::move(report.metrics)});
    } else if (is_in_turn({training})) {
      state_.is_endless |= report.endless;
      state_.has_checkpoint = report.has_checkpoint;
      state_.can_save |= report.has_checkpoint.has_value();
      enter(deciding, JudgeResult{std::move(report)});
    }
  }

  void on(protocol::Closing closing) {
    if (!is_in_turn({training, finishing})) return;
    state_.has_checkpoint = closing.is_past_result ? std::optional(false) : std::nullopt;
    enter(deciding, JudgeReturn{closing.has_summary});
  }

  // A verdict that waits for a checkpoint is forgotten if the checkpoint never comes. The retry
  // repeats that step, so no trial is ever paused or ended without the checkpoint that was due.
  void on(Verdict verdict) {
    expect(deciding);
    state_.verdict = std::move(verdict);
    if (state_.verdict.save) {
      if (!fail_if_held(training)) enter(saving, Send{*state_.verdict.save});
      return;
    }
    if (state_.verdict.next != Next::train) emit(RecordVerdict{});
    carry_out_verdict();
  }

  void on(protocol::Saved saved) {
    if (!is_in_turn({saving})) return;
    const bool is_last = saved.is_last;
    // Paused after its last report, a function would come back to an empty loop, without the
    // variables that the code after it needs.
    if (is_last && state_.verdict.next == Next::pause) state_.verdict.next = Next::train;
    enter(committing, CommitSave{is_last});
  }

  void on(SaveCommitted /*event*/) {
    expect(committing);
    carry_out_verdict();
  }

  void on(protocol::Finished finished) {
    if (is_in_turn({training, finishing, cleaning_up})) enter(ended, Complete{std::move(finished)});
  }

  void on(WorkerFailed event) {
    if (awaits_controller(state_.phase)) {
      state_.held_failure = std::move(event.failure);
    } else {
      fail(std::move(event.failure));
    }
  }

  // Back in the phase before, the attempt fails as it would there. So a rejected save is discarded.
  void on(Rejected event) {
    if (state_.phase != preparing && state_.phase != deciding) expect(committing);
    Phase before = training;
    if (state_.phase != deciding) before = state_.phase == preparing ? launching : saving;
    if (!fail_if_held(before))
      enter(before, KillWorker{.blamed = FailureKind::trial, .reason = std::move(event.reason)});
  }

  void on(const TimedOut& event) {
    if (awaits_controller(state_.phase)) return;
    kill_worker(fmt::format("timed out: it took more than {} while {}", event.limit,
                            activity(state_.phase)));
  }

  void on(Cancelled /*event*/) {
    kill_worker("was given up", FailureKind::run);
    if (state_.phase == saving) emit(DiscardSave{});
    enter(ended, Cancel{});
  }

 private:
  void carry_out_verdict() {
    const Next next = state_.verdict.next;
    Phase phase = cleaning_up;
    if (next == Next::train) phase = training;
    if (next == Next::finish) phase = finishing;
    state_.is_past_limit |= state_.verdict.is_at_limit;
    if (fail_if_held(phase)) return;
    const bool halts = next == Next::pause || next == Next::stop;
    enter(phase, halts ? Send{protocol::Halt{}}
                       : Send{protocol::Proceed{.is_at_limit = next == Next::finish}});
  }

  // The controller has answered, so a failure that was held takes effect, as if it came in `phase`.
  bool fail_if_held(Phase phase) {
    if (!state_.held_failure) return false;
    state_.phase = phase;
    fail(*std::exchange(state_.held_failure, {}));
    return true;
  }

  void fail(Failure failure) {
    if (state_.phase == saving) emit(DiscardSave{});
    enter(ended, Fail{.failure = std::move(failure), .phase = state_.phase});
  }

  void kill_worker(std::string reason, FailureKind blamed = FailureKind::worker) {
    if (!state_.held_failure) emit(KillWorker{.blamed = blamed, .reason = std::move(reason)});
  }

  // Kills the worker unless the attempt is in one of the phases.
  bool is_in_turn(std::initializer_list<Phase> phases) {
    if (std::ranges::count(phases, state_.phase) > 0) return true;
    kill_worker(fmt::format("spoke out of turn while {}", activity(state_.phase)));
    return false;
  }

  void expect(Phase phase) const {
    if (state_.phase != phase) throw std::logic_error("an attempt got an answer out of turn");
  }

  void emit(auto effect) { effects_.emplace_back(std::move(effect)); }

  void enter(Phase phase, auto effect) {
    state_.phase = phase;
    emit(std::move(effect));
  }

  State state_;
  std::vector<Effect> effects_;
};

}  // namespace

Step step(State state, Event event) {
  if (state.phase == ended) return {.state = std::move(state)};
  Transition transition(std::move(state));
  std::visit([&](auto& each) { transition.on(std::move(each)); }, event);
  return std::move(transition).result();
}

Event to_event(protocol::Message message) {
  return std::visit([](auto& each) { return Event(std::move(each)); }, message);
}

void set_until(protocol::Order& order, std::int64_t until) {
  if (auto* start = std::get_if<protocol::Start>(&order)) start->until = until;
  if (auto* proceed = std::get_if<protocol::Proceed>(&order)) proceed->until = until;
}

bool State::expects_result() const {
  if (phase == saving || phase == committing) return verdict.next == Next::train;
  return phase == launching || phase == preparing || phase == training;
}

bool awaits_controller(Phase phase) {
  return phase == preparing || phase == deciding || phase == committing;
}

std::string_view activity(Phase phase) {
  switch (phase) {
    case launching:
    case preparing:
      return "starting";
    case training:
    case deciding:
      return "setting up or training";
    case saving:
    case committing:
      return "saving a checkpoint";
    case finishing:
      return "running on after its limit";
    case cleaning_up:
    case ended:
      break;
  }
  return "cleaning up";
}

}  // namespace tune::attempt
