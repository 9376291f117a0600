#include "tune/controller/driver_calls.hpp"

#include <utility>

namespace tune {
namespace {

Json about(const char* type, const TrialState& trial, Json fields) {
  fields.update({{"type", type}, {"trial", trial.id.value}, {"config", trial.config.json()}});
  return fields;
}

}  // namespace

void DriverCalls::begin(std::function<void(Ending)> stop_run) {
  stop_run_ = std::move(stop_run);
  if (link_ != nullptr) link_->listen([this](const Json& message) { apply_stop_request(message); });
}

void DriverCalls::ask_for_config(TrialId trial, const Config& draft, const Config* donors,
                                 std::function<void(std::optional<Config>)> take) {
  link_->ask({{"type", "config"},
              {"trial", trial.value},
              {"config", draft.json()},
              {"donor_config", donors != nullptr ? donors->json() : Json()}},
             [this, take = std::move(take)](const Json& answer) {
               apply_stop_request(answer);
               const Json config = answer.value("config", Json());
               take(config.is_object() ? std::optional(Config(config)) : std::nullopt);
             });
}

void DriverCalls::ask_about_result(const TrialState& trial,
                                   std::function<void(std::optional<bool>)> take) {
  const Result& result = *trial.progress.last;
  link_->ask(about("result", trial,
                   {{"training_iteration", result.iteration},
                    {"time_total_s", result.time_total_s},
                    {"metrics", result.metrics}}),
             [this, take = std::move(take)](const Json& answer) {
               apply_stop_request(answer);
               take(answer.contains("stop") ? std::optional(answer["stop"] == true) : std::nullopt);
             });
}

void DriverCalls::tell_ends() {
  for (const Json& end : std::exchange(ends_, {})) link_->tell(end);
}

void DriverCalls::on_trial_started(const TrialStarted& fact, const ExperimentState& state) {
  tell("started", state.trial(fact.trial), {{"restores", fact.checkpoint.has_value()}});
}

void DriverCalls::on_checkpoint_committed(const CheckpointCommitted& fact,
                                          const ExperimentState& state) {
  tell("saved", state.trial(fact.trial), {{"checkpoint", fact.checkpoint.value}});
}

void DriverCalls::on_trial_ended(const TrialEnded& fact, const ExperimentState& state) {
  if (hooks_.events && stop_run_)
    ends_.push_back(about("ended", state.trial(fact.trial), Json::object()));
}

void DriverCalls::on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) {
  tell("failed", state.trial(fact.trial),
       {{"error", fact.error}, {"is_final", fact.decision == RetryDecision::give_up}});
}

void DriverCalls::apply_stop_request(const Json& message) const {
  if (message.value("abort", false)) stop_run_(Ending::interrupted);
  if (message.value("stop_all", false)) stop_run_(Ending::stop_all);
}

void DriverCalls::tell(const char* type, const TrialState& trial, Json fields) const {
  if (hooks_.events && stop_run_) link_->tell(about(type, trial, std::move(fields)));
}

}  // namespace tune
