#include "tune/commands/solo/solo_runner.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/controller/wired_controller.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/overloaded.hpp"

namespace tune {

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

SoloRunner::SoloRunner(const Experiment& experiment, const Capacity& capacity)
    : host_(LocalHost::create()),
      pool_(*host_, *host_, local_disk(), pool_settings(experiment, capacity)) {
  check_fit(capacity, experiment.resources);
  pool_.set_listener(*this);
  host_->on_interrupt([] { throw Interrupted(); });
  enforce_deadline();
}

Trace SoloRunner::run(Segment segment) {
  run_until([&] { return pool_.make_room(segment.resources); });
  segment_ = std::move(segment);
  id_ = {.trial = segment_.trial, .number = attempts_++};
  state_ = {};
  const double began = ordered_at_ = host_->now();
  const auto log = std::filesystem::path(segment_.start.dir) / ExperimentDir::log_name;
  if (pool_.acquire(id_, segment_.resources, log)) feed(attempt::WorkerReady{});
  run_until([this] { return state_.phase == attempt::Phase::ended; });

  Trace trace = std::exchange(trace_, {});
  trace.can_save = state_.can_save;
  trace.seconds = host_->now() - began;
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
        pool_.send(id_, std::move(send.order));
        return {};
      },
      [&](JudgeResult judge) -> Answer { return judge_result(std::move(judge.report.metrics)); },
      [&](const JudgeLateResult&) -> Answer { return Verdict{.next = Verdict::Next::stop}; },
      [&](JudgeReturn judge) -> Answer { return judge_return(judge.has_summary); },
      [&](CommitSave) -> Answer {
        local_disk().adopt(segment_.save_to);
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

attempt::Verdict SoloRunner::judge_result(Json metrics) {
  using Next = attempt::Verdict::Next;
  const std::int64_t iteration = segment_.start.iteration + std::ssize(trace_.results) + 1;
  trace_.results.push_back({.iteration = iteration, .metrics = std::move(metrics)});
  attempt::Verdict verdict;
  if (iteration >= segment_.last_iteration)
    verdict.next = segment_.lets_finish ? Next::finish : Next::stop;
  if (trace_.results.back().is_done()) verdict.next = Next::stop;
  if (iteration == segment_.save_at && state_.can_save) verdict.save = {.dir = segment_.save_to};
  return verdict;
}

attempt::Verdict SoloRunner::judge_return(bool has_summary) const {
  attempt::Verdict verdict{.next = attempt::Verdict::Next::let_return};
  // A summary belongs to the state after the loop.
  if (segment_.lets_finish && has_summary) {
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
