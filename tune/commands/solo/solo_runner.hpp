#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/controller/attempt.hpp"
#include "tune/execution/local/local_host.hpp"
#include "tune/execution/pool/pool.hpp"

namespace tune {

/// The trainable threw, crashed or timed out.
class TrainableFailed : public Error {
 public:
  using Error::Error;
};

/// INT, TERM or HUP has ended a command that cannot be resumed, such as `verify`.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted.") {}
};

/// A range of one trial's iterations, with all that is needed to run it.
struct Segment {
  TrialId trial;
  /// The worker fills in `trainable` and `device`. Output goes to output.log in `dir`.
  protocol::Start start;
  std::int64_t last_iteration = 0;
  /// The iteration to save at, if any, and where to.
  std::int64_t save_at = 0;
  std::filesystem::path save_to;
  /// Whether a function may go on after the last iteration, to return its summary.
  bool lets_finish = false;
  Resources resources;
  /// The time-out for each iteration, and its name in an error message.
  double timeout_s = 0;
  std::string_view timeout_name = "iteration_timeout_s";
};

/// A segment that starts the trial as a run would. The caller sets `last_iteration`.
Segment first_segment(const Experiment& experiment, TrialId trial, const Config& config,
                      const std::filesystem::path& dir);

/// Makes the segment start as a PBT clone of `checkpoint`, after `iteration`. `ancestor` is the
/// trial that first trained those weights.
void begin_as_clone(Segment& segment, const Experiment& experiment, TrialId ancestor,
                    const std::filesystem::path& checkpoint, std::int64_t iteration);

struct Trace {
  /// Fewer than were asked for, if the trainable ended by itself.
  std::vector<Result> results;
  std::optional<Json> summary;
  bool can_save = false;
  /// From asking for a worker to its last message.
  double seconds = 0;
};

/// Runs segments on one worker, with no journal and no scheduler. It drives the same state machine
/// as the TuneController does, and takes each verdict from the segment.
class SoloRunner final : private Pool::Listener {
 public:
  SoloRunner(const Experiment& experiment, const Capacity& capacity);

  /// Runs the segment in the process of the one before, where the pool would reuse that.
  Trace run(Segment segment);

  /// Lets the process exit, so that the next segment gets a new one.
  void dismiss();

 private:
  using AttemptId = protocol::AttemptId;

  void on_ready(AttemptId /*id*/) override { feed(attempt::WorkerReady{}); }
  void on_message(AttemptId id, protocol::Message message) override;
  void on_failure(AttemptId id, Failure failure) override;
  void on_warning(const std::string& warning) override { std::cerr << "tune: " << warning << '\n'; }
  void on_room() override { host_->stop(); }

  void feed(attempt::Event event);
  attempt::Verdict judge_result(Json metrics);
  [[nodiscard]] attempt::Verdict judge_return(bool has_summary) const;
  void enforce_deadline();
  void run_until(const std::function<bool()>& is_reached);

  std::unique_ptr<LocalHost> host_;
  Pool pool_;
  std::int64_t attempts_ = 0;

  // The segment in hand, and its attempt.
  Segment segment_;
  AttemptId id_;
  attempt::State state_{.phase = attempt::Phase::ended};
  double ordered_at_ = 0;
  Trace trace_;
  std::optional<Failure> failure_;
};

}  // namespace tune
