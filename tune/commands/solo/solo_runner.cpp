#include "tune/commands/solo/solo_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <ranges>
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
  settings.max_trials = 1;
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
  segment.resources.lanes = 1;
  return std::move(run_all({std::move(segment)}).front());
}

std::vector<Trace> SoloRunner::run_as_lanes(std::vector<Segment> segments) {
  for (Segment& segment : segments) segment.resources.lanes = std::ssize(segments);
  return run_all(segments);
}

std::vector<Trace> SoloRunner::run_all(const std::vector<Segment>& segments) {
  running_.clear();
  unplaced_ = segments.size();
  for (const Segment& segment : segments) {
    const Pool::Request request{.resources = segment.resources};
    run_until([&] { return pool_.make_room(request); });
    const AttemptId id{.trial = segment.trial, .number = attempts_++};
    const auto log = std::filesystem::path(segment.start.dir) / ExperimentDir::log_name;
    const bool is_ready = pool_.acquire(id, request, segment.start.config, log);
    running_[id.trial] = {
        .segment = segment, .id = id, .began_at = host_->now(), .ordered_at = host_->now()};
    --unplaced_;
    if (is_ready) on_ready(id);
  }
  run_until(
      [this] { return std::ranges::all_of(std::views::values(running_), &Running::has_ended); });

  std::vector<Trace> traces;
  for (const Segment& segment : segments) {
    Running& ended = running_.at(segment.trial);
    if (ended.failure) throw TrainableFailed(ended.failure->with_output());
    ended.trace.can_save = ended.state.can_save;
    ended.trace.seconds = host_->now() - ended.began_at;
    traces.push_back(std::move(ended.trace));
  }
  return traces;
}

void SoloRunner::dismiss() {
  pool_.dismiss_idle();
  run_until([this] { return pool_.is_empty(); });
}

void SoloRunner::on_message(AttemptId id, protocol::Message message) {
  on_event(id, attempt::to_event(std::move(message)));
}

void SoloRunner::on_failure(AttemptId id, Failure failure) {
  on_event(id, attempt::WorkerFailed{std::move(failure)});
}

void SoloRunner::on_event(AttemptId id, attempt::Event event) {
  feed(running_.at(id.trial), std::move(event));
  step_lanes();
}

void SoloRunner::step_lanes() {
  if (unplaced_ > 0) {
    host_->stop();  // there may be room now
    return;
  }
  for (const AttemptId id : pool_.step_lanes(false))
    running_.at(id.trial).ordered_at = host_->now();
}

void SoloRunner::feed(Running& running, attempt::Event event) {
  using namespace attempt;
  const Overloaded perform{
      [&](ChooseStart) -> Answer { return StartChosen{.start = running.segment.start}; },
      [&](Send send) -> Answer {
        running.ordered_at = host_->now();
        if (experiment_->trainable.has_until()) set_until(send.order, until(running));
        pool_.send(running.id, std::move(send.order));
        return {};
      },
      [&](JudgeResult judge) -> Answer {
        const NotationFindings notation = check_notation(judge.report, notations_);
        if (notation.error) return Rejected{"was stopped, since " + *notation.error};
        for (const NotationSeen& news : notation.news) notations_.apply(news, 0);
        return judge_result(running, std::move(judge.report));
      },
      [&](const JudgeLateResult&) -> Answer { return Verdict{.next = Verdict::Next::stop}; },
      [&](JudgeReturn judge) -> Answer { return judge_return(running, judge.has_summary); },
      [&](CommitSave) -> Answer {
        local_disk().adopt(running.segment.save_to);
        running.trace.saved_at = running.iteration();
        return SaveCommitted{};
      },
      [&](const KillWorker& kill) -> Answer {
        return WorkerFailed{pool_.kill_worker(running.id, kill.blamed, kill.reason)};
      },
      [&](const Complete& complete) -> Answer {
        running.trace.summary = complete.finished.summary;
        pool_.release(running.id, complete.finished);
        return {};
      },
      [&](Fail fail) -> Answer {
        running.failure = std::move(fail.failure);
        return {};
      },
      // There is no journal, and the caller owns the folders.
      [](const std::variant<RecordStart, RecordVerdict, DiscardSave, Cancel>&) {
        return Answer();
      }};
  attempt::feed(running.state, std::move(event), perform);
  if (running.state.phase == Phase::ended) host_->stop();
}

attempt::Verdict SoloRunner::judge_result(Running& running, protocol::Report report) {
  using Next = attempt::Verdict::Next;
  const Result& result =
      running.trace.results.emplace_back(Result{.iteration = running.iteration() + 1,
                                                .time_total_s = host_->now() - running.began_at,
                                                .metrics = std::move(report.metrics)});
  running.trace.lines.push_back(report.line.value_or(""));
  if (running.segment.on_result && running.segment.on_result(result))
    running.segment.last_iteration = result.iteration;
  attempt::Verdict verdict;
  const bool is_save_due = running.segment.save_at > 0 &&
                           result.iteration >= running.segment.save_at &&
                           running.trace.saved_at == 0;
  if (is_save_due && running.state.can_save_now()) verdict.save = {.dir = running.segment.save_to};
  const bool waits =
      running.segment.awaits_save && is_save_due && !verdict.save && running.state.can_save;
  if (result.iteration >= running.segment.last_iteration && !waits) {
    verdict.next =
        running.segment.lets_finish && !running.state.is_endless ? Next::finish : Next::stop;
  }
  if (result.is_done()) verdict.next = Next::stop;
  return verdict;
}

std::int64_t SoloRunner::until(const Running& running) const {
  // Without an end, a script goes on as it would under PBT.
  if (running.segment.last_iteration == countless) return running.iteration() + 1;
  const bool stops_to_save =
      experiment_->trainable.saves_at_until() && running.segment.save_at > running.iteration();
  return stops_to_save ? std::min(running.segment.save_at, running.segment.last_iteration)
                       : running.segment.last_iteration;
}

attempt::Verdict SoloRunner::judge_return(const Running& running, bool has_summary) {
  attempt::Verdict verdict{.next = attempt::Verdict::Next::let_return};
  // A summary belongs to the state after the loop.
  const bool is_save_due = running.segment.save_at > 0 &&
                           running.segment.save_at == running.iteration() &&
                           running.trace.saved_at == 0;
  if (!running.segment.save_to.empty() && ((is_save_due && running.state.can_save_now()) ||
                                           (running.segment.lets_finish && has_summary))) {
    local_disk().remove(running.segment.save_to);
    verdict.save = {.dir = running.segment.save_to};
  }
  return verdict;
}

void SoloRunner::enforce_deadline() {
  for (auto& [trial, running] : running_) {
    const Segment& segment = running.segment;
    if (!running.has_ended() && host_->now() - running.ordered_at > segment.timeout_s) {
      feed(running,
           attempt::TimedOut{fmt::format("{} ({:g} s)", segment.timeout_name, segment.timeout_s)});
    }
  }
  host_->after(0.1, [this] { enforce_deadline(); });
}

void SoloRunner::run_until(const std::function<bool()>& is_reached) {
  while (!is_reached()) host_->run();
}

}  // namespace tune
