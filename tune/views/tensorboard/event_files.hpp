#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "tune/core/observer.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune::tensorboard {

/// Keeps an event file for each trial in step with the journal, on a thread of its own. On a resume
/// it makes up for what the last run had not written.
class EventFiles final : public Observer {
 public:
  /// `on_failure` hears why a write failed, after which nothing more is written in this run.
  EventFiles(ExperimentDir dir, std::function<void(const std::string&)> on_failure);
  ~EventFiles() override;

  /// Call it once the journal has been replayed.
  void begin();
  /// Starts to write what has come, unless it is still writing. The journal must be flushed.
  void tick();
  /// Writes all that is left, and waits for it.
  void finish();

  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override;
  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override;
  void on_results_superseded(const ResultsSuperseded& range, const ExperimentState& state) override;
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override;

 private:
  struct Change;
  class Writer;

  void add(const TrialState& trial, std::shared_ptr<const Result> result);
  void start_writing();
  void await_writing();

  std::unique_ptr<Writer> writer_;
  std::function<void(const std::string&)> on_failure_;
  // Of the facts that change a file, how many were observed, and how many the files held at the
  // start.
  std::int64_t observed_ = 0;
  std::int64_t held_;
  bool has_begun_ = false;
  bool is_first_run_ = false;
  bool has_failed_ = false;
  std::vector<Change> changes_;
  // Last, so that it is awaited while the writer lives.
  std::future<void> writing_;
};

}  // namespace tune::tensorboard
