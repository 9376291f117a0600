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
  watch_the_clock();
}

Trace SoloRunner::run(Segment segment) {
  run_until([&] { return pool_.make_room(segment.resources); });
  const TrialId trial = segment.trial;
  const auto log = std::filesystem::path(segment.start.dir) / ExperimentDir::log_name;
  segment_ = std::move(segment);
  const double began = waiting_since_ = host_->now();
  if (pool_.acquire({.trial = trial, .number = attempts_++}, segment_->resources, log))
    on_ready(trial);
  run_until([this] { return !segment_; });

  Trace trace = std::exchange(trace_, {});
  trace.seconds = host_->now() - began;
  if (const auto failure = std::exchange(failure_, {})) {
    throw TrainableFailed(failure->error + (failure->output.empty()
                                                ? ""
                                                : "\nThe end of its output:\n" + failure->output));
  }
  return trace;
}

void SoloRunner::dismiss() {
  pool_.dismiss_idle();
  run_until([this] { return pool_.is_empty(); });
}

void SoloRunner::on_ready(TrialId /*trial*/) { order(segment_.value().start); }

void SoloRunner::on_message(TrialId trial, protocol::Message message) {
  const Segment& segment = segment_.value();
  std::visit(Overloaded{[&](protocol::Tracking) { trace_.can_save = true; },
                        [&](protocol::Report& report) {
                          const std::int64_t iteration =
                              segment.start.iteration + std::ssize(trace_.results) + 1;
                          if (segment.lets_finish && iteration > segment.last_iteration) {
                            order(protocol::Halt{});
                            return;
                          }
                          trace_.results.push_back({.iteration = iteration,
                                                    .time_total_s = 0,
                                                    .metrics = std::move(report.metrics)});
                          if (iteration == segment.save_at && trace_.can_save) {
                            order(protocol::Save{segment.save_to});
                          } else {
                            answer();
                          }
                        },
                        [&](protocol::Saved) { answer(); },
                        [&](const protocol::Closing& closing) {
                          // A summary belongs to the state after the loop.
                          if (segment.lets_finish && closing.has_summary.value_or(false)) {
                            std::filesystem::remove_all(segment.save_to);
                            order(protocol::Save{segment.save_to});
                          } else {
                            order(protocol::Proceed{});
                          }
                        },
                        [&](const protocol::Finished& finished) {
                          trace_.summary = finished.summary;
                          end(pool_.release(trial, finished));
                        }},
             message);
}

void SoloRunner::on_lost(TrialId /*trial*/, Failure failure) { end(std::move(failure)); }

void SoloRunner::answer() {
  const auto& results = trace_.results;
  if (results.empty() || results.back().is_done() ||
      (results.back().iteration >= segment_.value().last_iteration && !segment_->lets_finish)) {
    order(protocol::Halt{});
  } else {
    order(protocol::Proceed{});
  }
}

void SoloRunner::order(const protocol::Order& order) {
  waiting_since_ = host_->now();
  pool_.send(segment_.value().trial, order);
}

void SoloRunner::watch_the_clock() {
  if (segment_ && host_->now() - waiting_since_ > segment_->timeout_s) {
    end(pool_.revoke(segment_->trial, fmt::format("timed out: it took more than {} ({:g} s)",
                                                  segment_->timeout_name, segment_->timeout_s)));
  }
  host_->after(0.1, [this] { watch_the_clock(); });
}

void SoloRunner::end(std::optional<Failure> failure) {
  failure_ = std::move(failure);
  segment_.reset();
  host_->stop();
}

void SoloRunner::run_until(const std::function<bool()>& is_reached) {
  while (!is_reached()) host_->run();
}

}  // namespace tune
