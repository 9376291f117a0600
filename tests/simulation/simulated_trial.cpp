#include "tests/simulation/simulated_trial.hpp"

#include "tune/core/descriptor.hpp"
#include "tune/core/rerun.hpp"

namespace tune::simulation {

SimulatedTrial::Action SimulatedTrial::begin(const protocol::Start& start) {
  id_ = {std::stoll(std::filesystem::path(start.dir).filename())};
  const TrialState& trial = setting_.auditor.state().trial(id_);
  require(trial.status == TrialStatus::running && trial.attempts == attempt_.number + 1,
          "an attempt is in the journal before it begins");
  offset_ = start.iteration - trial.iteration();
  const Rerun::Part* part =
      trial.rerun ? trial.rerun->place_under(trial.inheritance).part : nullptr;
  require(part != nullptr ? attempt_.trial == trial.rerun->id.value_or(part->trial) &&
                                start.iteration >= part->from
                          : attempt_.trial == id_ && offset_ == 0,
          "a worker is told the id and the iteration of its trial, or of a rerun's original");
  state_ = start.seed;
  iteration_ = first_iteration_ = start.iteration;
  x_ = start.config.get<double>("x");
  is_due_ = is_lane_ = start.is_lane;
  take_until(start.until);
  setting_.auditor.check_seeds(trial, start);
  return {.longest_s = 0.05, .perform = [this, checkpoint = start.checkpoint] {
            if (checkpoint) {
              const auto file = setting_.disk.find(*checkpoint + "/state");
              require(file != nullptr || is_superseded(),
                      "a checkpoint is there when it is loaded");
              const TrialState& started = setting_.auditor.state().trial(id_);
              require(!started.is_at_limit || is_superseded() ||
                          !setting_.disk.find(*checkpoint + "/closing"),
                      "the code after a loop does not start from its own outcome");
              if (file) state_ = std::stoll(file->bytes);
            }
            if (setting_.scenario.tracks) send_(protocol::Tracking{});
            if (!is_lane_) step();
          }};
}

std::optional<SimulatedTrial::Action> SimulatedTrial::take(const protocol::Order& order) {
  if (std::exchange(is_late_, false)) {
    setting_.auditor.late_result_answered(id_, iteration_ - offset_);
    require(std::holds_alternative<protocol::Halt>(order), "a result past a limit stops its trial");
  } else {
    setting_.auditor.result_answered(id_, iteration_ - offset_);
  }
  if (std::exchange(has_saved_, false)) {
    setting_.auditor.save_answered(id_, iteration_ - offset_);
  }
  if (const auto* save = std::get_if<protocol::Save>(&order)) {
    require(has_checkpoint_ != false, "only a result that has a checkpoint is saved");
    const bool is_last =
        save->pausing && setting_.scenario.has_summary && iteration_ == setting_.scenario.steps;
    return Action{.longest_s = 0.02,
                  .perform = [this, dir = save->dir, is_last] { write_checkpoint(dir, is_last); }};
  }
  if (std::holds_alternative<protocol::Halt>(order))
    return Action{.longest_s = 0.02, .perform = [this] { finish(std::nullopt); }};
  if (is_closing_)
    return Action{.longest_s = 0.02, .perform = [this] { finish(std::nullopt, summary()); }};
  require(!setting_.experiment.driver.results || !is_stopped_at({{"state", state_}}) ||
              std::get<protocol::Proceed>(order).is_at_limit,
          "a trial that the driver stops does not train on");
  const auto& proceed = std::get<protocol::Proceed>(order);
  is_pause_due_ |= setting_.scenario.config["scheduler"] == "turns" && iteration_ % 2 == 0;
  const bool is_last = proceed.is_at_limit || iteration_ == setting_.scenario.steps;
  require(!is_pause_due_ || has_checkpoint_ == false || is_last,
          "a pause waits only for the next checkpoint");
  take_until(proceed.until);
  is_due_ = is_lane_;
  if (is_lane_) return std::nullopt;
  return Action{.longest_s = 0.1, .perform = [this] { step(); }};
}

// A script hears of a new {until} only when it is started again.
void SimulatedTrial::take_until(std::optional<std::int64_t> until) {
  require(
      until.has_value() == setting_.scenario.is_script && until.value_or(countless) > iteration_,
      "a script, and only a script, is told of an iteration ahead");
  if (until && until_ <= iteration_) until_ = *until;
}

bool SimulatedTrial::is_superseded() const {
  const TrialState& trial = setting_.auditor.state().trial(id_);
  return trial.status != TrialStatus::running || trial.attempts != attempt_.number + 1;
}

void SimulatedTrial::step() {
  is_due_ = false;
  if (iteration_ < setting_.scenario.steps) {
    is_late_ = !is_superseded() && setting_.auditor.state().trial(id_).is_at_limit;
    ++iteration_;
    state_ = next_state(state_, x_);
    const Json score =
        state_ % 23 == 0 ? Json("NaN") : Json(x_ + (static_cast<double>(state_ % 4) / 4));
    // By "t", trials report at different times.
    const std::int64_t t = iteration_ * (1 + static_cast<std::int64_t>(3 * x_));
    const double cost = x_ + (static_cast<double>(state_ % 3) / 4);
    protocol::Report report{
        .metrics = {{"score", score}, {"cost", cost}, {"state", state_}, {"t", t}},
        .endless = setting_.scenario.is_endless};
    if (const std::int64_t every = setting_.scenario.brings_every; every > 0) {
      report.has_checkpoint = has_checkpoint_ =
          setting_.scenario.is_script ? iteration_ == until_ : iteration_ % every == 0;
    }
    if (setting_.scenario.is_script) report.line = report.unit = "ms";
    send_(report);
  } else if (setting_.scenario.tracks && setting_.scenario.brings_every == 0 &&
             (iteration_ > first_iteration_ || summary())) {
    is_closing_ = true;
    send_(protocol::Closing{.has_summary = summary().has_value()});
  } else {
    finish(std::nullopt, summary());
  }
}

std::optional<Json> SimulatedTrial::summary() const {
  if (!setting_.scenario.has_summary) return std::nullopt;
  // A score of exactly 0 or 1 would pass for the first value of a variable that was not saved.
  return std::make_optional<Json>(Json::object({{"score", x_ + 0.01}, {"state", state_}}));
}

void SimulatedTrial::write_checkpoint(const std::string& dir, bool is_last) {
  try {
    setting_.disk.write(dir + "/state", std::to_string(state_));
    setting_.disk.write(dir + "/more/weights", "weights");
    if (is_closing_) setting_.disk.write(dir + "/closing", "");
  } catch (const SystemError& error) {
    // Half of the trainables never look at whether a write worked.
    if (random_.below(2) == 0) {
      finish(error.what());
      return;
    }
  }
  has_saved_ = true;
  send_(protocol::Saved{.is_last = is_last});
}

void SimulatedTrial::finish(std::optional<std::string> error, std::optional<Json> summary) {
  send_(protocol::Finished{.error = std::move(error),
                           .needs_restart = random_.uniform() < setting_.fault_rate,
                           .summary = std::move(summary)});
}

}  // namespace tune::simulation
