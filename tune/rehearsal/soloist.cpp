#include "tune/rehearsal/soloist.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/controller/assembly.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/overloaded.hpp"

namespace tune {

Stint first_stint(const Experiment& experiment, TrialId trial, const Config& config,
                  const std::filesystem::path& dir) {
  Stint stint{
      .trial = trial,
      .start = {.config = config, .seed = seed_for(experiment.problem.seed, trial, 0), .dir = dir}};
  if (experiment.restore) {
    stint.start.reason = protocol::StartReason::restored;
    stint.start.checkpoint = *experiment.restore;
  }
  return stint;
}

void begin_as_clone(Stint& stint, const Experiment& experiment,
                    const std::filesystem::path& checkpoint, std::int64_t iteration) {
  stint.start.reason = protocol::StartReason::cloned;
  stint.start.checkpoint = checkpoint;
  stint.start.iteration = iteration;
  stint.start.seed = seed_for(experiment.problem.seed, stint.trial, iteration);
}

Soloist::Soloist(const Experiment& experiment, const Capacity& capacity)
    : experiment_(&experiment),
      host_(LocalHost::create()),
      pool_(*host_, *host_, local_disk(), pool_settings(experiment, capacity)) {
  check_fit(capacity, experiment.resources);
  pool_.set_listener(*this);
  host_->on_interrupt([] { throw Interrupted(); });
  watch_the_clock();
}

Performance Soloist::run(Stint stint) {
  run_until([this] { return pool_.make_room(experiment_->resources); });
  const TrialId trial = stint.trial;
  const auto log = std::filesystem::path(stint.start.dir) / ExperimentDir::log_name;
  stint_ = std::move(stint);
  waiting_since_ = host_->now();
  if (pool_.acquire({.trial = trial, .number = attempts_++}, experiment_->resources, log))
    on_ready(trial);
  run_until([this] { return !stint_; });

  Performance performance = std::exchange(performance_, {});
  if (const auto failure = std::exchange(failure_, {})) {
    throw TrainableFailed(failure->error + (failure->output.empty()
                                                ? ""
                                                : "\nThe end of its output:\n" + failure->output));
  }
  return performance;
}

void Soloist::dismiss() {
  pool_.dismiss_idle();
  run_until([this] { return pool_.is_empty(); });
}

void Soloist::on_ready(TrialId trial) {
  const Pool::Seat seat = pool_.seat(trial);
  protocol::Start start = stint_.value().start;
  start.trainable = seat.trainable;
  start.device = seat.device();
  order(start);
}

void Soloist::on_message(TrialId trial, protocol::Message message) {
  const Stint& stint = stint_.value();
  std::visit(
      Overloaded{[&](protocol::Tracking) { performance_.can_save = true; },
                 [&](protocol::Report& report) {
                   const std::int64_t iteration =
                       stint.start.iteration + std::ssize(performance_.results) + 1;
                   performance_.results.push_back({.iteration = iteration,
                                                   .time_total_s = 0,
                                                   .metrics = std::move(report.metrics)});
                   if (iteration == stint.save_at && performance_.can_save) {
                     order(protocol::Save{stint.save_to});
                   } else {
                     answer();
                   }
                 },
                 [&](protocol::Saved) { answer(); },
                 [&](protocol::Closing) { order(protocol::Proceed{}); },
                 [&](const protocol::Finished& finished) { end(pool_.release(trial, finished)); }},
      message);
}

void Soloist::on_lost(TrialId /*trial*/, Failure failure) { end(std::move(failure)); }

void Soloist::answer() {
  const auto& results = performance_.results;
  if (results.empty() || results.back().is_done() ||
      results.back().iteration >= stint_.value().last_iteration) {
    order(protocol::Halt{});
  } else {
    order(protocol::Proceed{});
  }
}

void Soloist::order(const protocol::Order& order) {
  waiting_since_ = host_->now();
  pool_.send(stint_.value().trial, order);
}

void Soloist::watch_the_clock() {
  const double timeout_s = experiment_->iteration_timeout_s;
  if (stint_ && host_->now() - waiting_since_ > timeout_s) {
    end(pool_.revoke(
        stint_->trial,
        fmt::format("timed out: it took more than iteration_timeout_s ({} s)", timeout_s)));
  }
  host_->after(0.1, [this] { watch_the_clock(); });
}

void Soloist::end(std::optional<Failure> failure) {
  failure_ = std::move(failure);
  stint_.reset();
  host_->stop();
}

void Soloist::run_until(const std::function<bool()>& is_reached) {
  while (!is_reached()) host_->run();
}

}  // namespace tune
