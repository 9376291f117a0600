#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/controller/driver_link.hpp"
#include "tune/controller/outcome.hpp"
#include "tune/core/observer.hpp"

namespace tune {

/// Tells the driver of events, and asks it for decisions, as far as the config's "driver" says.
/// The controller journals each decision as an ordinary fact.
class DriverCalls final : public Observer {
 public:
  /// `link` may be null if the config has no "driver".
  DriverCalls(const Experiment& experiment, DriverLink* link)
      : hooks_(experiment.driver), link_(link) {}

  /// Facts from before this call are a resume's, and are not told. `stop_run` is called when the
  /// driver wants that, before any callback below gets the same answer.
  void begin(std::function<void(Ending)> stop_run);

  [[nodiscard]] bool completes_configs() const { return hooks_.configs; }
  [[nodiscard]] bool judges_results() const { return hooks_.results; }

  /// For a new trial, or with its donor's config for a clone. `take` gets nothing if the run stops.
  void ask_for_config(TrialId trial, const Config& draft, const Config* donors,
                      std::function<void(std::optional<Config>)> take);
  /// `take` gets whether the trial is to end at its latest result, or nothing if the driver has
  /// failed or is gone.
  void ask_about_result(const TrialState& trial, std::function<void(std::optional<bool>)> take);
  /// Call it after each event. The journal has a trial's end before its last checkpoint, and the
  /// driver is to hear of the end last.
  void tell_ends();

  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override;
  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override;
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override;
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override;

 private:
  void apply_stop_request(const Json& message) const;
  void tell(const char* type, const TrialState& trial, Json fields) const;

  DriverHooks hooks_;
  DriverLink* link_;
  std::function<void(Ending)> stop_run_;
  std::vector<Json> ends_;
};

}  // namespace tune
