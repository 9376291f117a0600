#include "tune/commands/solo/solo_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <utility>

#include "tune/controller/notation_check.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/overloaded.hpp"

namespace tune {
namespace {

PoolSettings solo_settings(const Experiment& experiment, const Capacity& capacity,
                           bool is_foreground) {
  PoolSettings settings = pool_settings(experiment, capacity);
  settings.launch.is_foreground = is_foreground;
  // A debugger stays until the user leaves it.
  if (is_foreground) settings.exit_grace_s = HUGE_VAL;
  return settings;
}

}  // namespace

Segment first_segment(const Experiment& experiment, TrialId trial, const Config& config,
                      const std::filesystem::path& dir) {
  Segment segment{
      .trial = trial,
      .start = {.config = config, .seed = seed_for(experiment.problem.seed, trial, 0), .dir = dir},
      .resources = experiment.resources,
      .timeout_s = experiment.iteration_timeout_s};
  if (experiment.restore) {
    segment.start.reason = StartReason::restored;
    segment.start.checkpoint = *experiment.restore;
  }
  return segment;
}

void begin_as_clone(Segment& segment, const Experiment& experiment, TrialId ancestor,
                    const std::filesystem::path& checkpoint, std::int64_t iteration) {
  segment.start.reason = StartReason::cloned;
  segment.start.checkpoint = checkpoint;
  segment.start.iteration = iteration;
  segment.start.seed = seed_for(experiment.problem.seed, ancestor, 0);
  segment.start.loop_seed = seed_for(experiment.problem.seed, segment.trial, iteration);
}

SoloRunner::SoloRunner(const Experiment& experiment, const Capacity& capacity, bool is_foreground)
    : experiment_(&experiment),
      host_(LocalHost::create()),
      pool_(*host_, *host_, local_disk(), solo_settings(experiment, capacity, is_foreground)) {
  check_fit(capacity, experiment.resources);
  pool_.set_listener(*this);
  host_->on_interrupt([this, is_foreground](int signal) {
    if (!is_foreground || signal != SIGINT) throw Interrupted();
    was_interrupted_ = true;
  });
  enforce_deadline();
}

Trace SoloRunner::run(Segment segment) {
  run_until([&] { return pool_.make_room(segment.resources); });
  segment_ = std::move(segment);
  id_ = {.trial = segment_.trial, .number = attempts_++};
  state_ = {};
  began_at_ = ordered_at_ = host_->now();
  const auto log = std::filesystem::path(segment_.start.dir) / ExperimentDir::log_name;
  if (pool_.acquire(id_, segment_.resources, log)) feed(attempt::WorkerReady{});
  run_until([this] { return state_.phase == attempt::Phase::ended; });

  Trace trace = std::exchange(trace_, {});
  trace.can_save = state_.can_save;
  trace.seconds = host_->now() - began_at_;
  if (const auto failure = std::exchange(failure_, {}))
    throw TrainableFailed(failure->with_output());
  return trace;
}

void SoloRunner::dismiss() {
  pool_.dismiss_idle();
  run_until([this] { return pool_.is_empty(); });
}

void SoloRunner::on_message(AttemptId /*id*/, protocol::Message message) {
  feed(attempt::to_event(std::move(message)));
}

void SoloRunner::on_failure(AttemptId /*id*/, Failure failure) {
  feed(attempt::WorkerFailed{std::move(failure)});
}

void SoloRunner::feed(attempt::Event event) {
  using namespace attempt;
  const Overloaded perform{
      [&](ChooseStart) -> Answer { return StartChosen{.start = segment_.start}; },
      [&](Send send) -> Answer {
        ordered_at_ = host_->now();
        if (experiment_->trainable.has_until()) set_until(send.order, until());
        pool_.send(id_, std::move(send.order));
        return {};
      },
      [&](JudgeResult judge) -> Answer {
        const NotationFindings notation = check_notation(judge.report, notations_);
        if (notation.error) return Rejected{"was stopped, since " + *notation.error};
        for (const NotationSeen& news : notation.news) notations_.apply(news, 0);
        return judge_result(std::move(judge.report));
      },
      [&](const JudgeLateResult&) -> Answer { return Verdict{.next = Verdict::Next::stop}; },
      [&](JudgeReturn judge) -> Answer { return judge_return(judge.has_summary); },
      [&](CommitSave) -> Answer {
        local_disk().adopt(segment_.save_to);
        trace_.saved_at = iteration();
        return SaveCommitted{};
      },
      [&](const KillWorker& kill) -> Answer {
        return WorkerFailed{pool_.kill_worker(id_, kill.blamed, kill.reason)};
      },
      [&](const Complete& complete) -> Answer {
        trace_.summary = complete.finished.summary;
        pool_.release(id_, complete.finished);
        return {};
      },
      [&](Fail fail) -> Answer {
        failure_ = std::move(fail.failure);
        return {};
      },
      // There is no journal, and the caller owns the folders.
      [](const std::variant<RecordStart, RecordVerdict, DiscardSave, Cancel>&) {
        return Answer();
      }};
  attempt::feed(state_, std::move(event), perform);
  if (state_.phase == Phase::ended) host_->stop();
}

attempt::Verdict SoloRunner::judge_result(protocol::Report report) {
  using Next = attempt::Verdict::Next;
  const Result& result =
      trace_.results.emplace_back(Result{.iteration = iteration() + 1,
                                         .time_total_s = host_->now() - began_at_,
                                         .metrics = std::move(report.metrics)});
  trace_.lines.push_back(report.line.value_or(""));
  if (segment_.on_result && segment_.on_result(result)) segment_.last_iteration = result.iteration;
  attempt::Verdict verdict;
  const bool is_save_due =
      segment_.save_at > 0 && result.iteration >= segment_.save_at && trace_.saved_at == 0;
  if (is_save_due && state_.can_save_now()) verdict.save = {.dir = segment_.save_to};
  const bool waits = segment_.awaits_save && is_save_due && !verdict.save && state_.can_save;
  if (result.iteration >= segment_.last_iteration && !waits)
    verdict.next = segment_.lets_finish && !state_.is_endless ? Next::finish : Next::stop;
  if (result.is_done()) verdict.next = Next::stop;
  return verdict;
}

std::int64_t SoloRunner::until() const {
  // Without an end, a script goes on as it would under PBT.
  if (segment_.last_iteration == countless) return iteration() + 1;
  const bool stops_to_save =
      experiment_->trainable.saves_at_until() && segment_.save_at > iteration();
  return stops_to_save ? std::min(segment_.save_at, segment_.last_iteration)
                       : segment_.last_iteration;
}

attempt::Verdict SoloRunner::judge_return(bool has_summary) const {
  attempt::Verdict verdict{.next = attempt::Verdict::Next::let_return};
  // A summary belongs to the state after the loop.
  const bool is_save_due =
      segment_.save_at > 0 && segment_.save_at == iteration() && trace_.saved_at == 0;
  if (!segment_.save_to.empty() &&
      ((is_save_due && state_.can_save_now()) || (segment_.lets_finish && has_summary))) {
    local_disk().remove(segment_.save_to);
    verdict.save = {.dir = segment_.save_to};
  }
  return verdict;
}

void SoloRunner::enforce_deadline() {
  if (state_.phase != attempt::Phase::ended && host_->now() - ordered_at_ > segment_.timeout_s)
    feed(attempt::TimedOut{fmt::format("{} ({:g} s)", segment_.timeout_name, segment_.timeout_s)});
  host_->after(0.1, [this] { enforce_deadline(); });
}

void SoloRunner::run_until(const std::function<bool()>& is_reached) {
  while (!is_reached()) host_->run();
}

}  // namespace tune
