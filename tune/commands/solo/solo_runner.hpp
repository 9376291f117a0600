#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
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
  /// The iteration to save at, if any, and where to. If that result cannot be saved, the next one
  /// that can be is.
  std::int64_t save_at = 0;
  std::filesystem::path save_to;
  /// Whether a function may go on after the last iteration, to return its summary.
  bool lets_finish = false;
  Resources resources;
  /// The time-out for each iteration, and its name in an error message.
  double timeout_s = 0;
  std::string_view timeout_name = "iteration_timeout_s";
  /// If so, `last_iteration` waits for that checkpoint.
  bool awaits_save = false;
  /// If set, it hears each result. Returning true makes that the last iteration.
  std::function<bool(const Result&)> on_result;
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
  /// For a script, the line that each result was read from.
  std::vector<std::string> lines;
  bool can_save = false;
  /// The iteration that `save_to` holds, or 0.
  std::int64_t saved_at = 0;
  /// From asking for a worker to its last message.
  double seconds = 0;
};

/// Runs segments on one worker, with no journal and no scheduler. It drives the same state machine
/// as the TuneController does, and takes each verdict from the segment.
class SoloRunner final : private Pool::Listener {
 public:
  /// In the foreground, the worker has the terminal, and Ctrl-C is its own to handle.
  SoloRunner(const Experiment& experiment, const Capacity& capacity, bool is_foreground = false);

  /// Runs the segment in the process of the one before, where the pool would reuse that.
  Trace run(Segment segment);

  /// Runs segments of different trials as the lanes of one worker. They ask for the same resources.
  std::vector<Trace> run_as_lanes(std::vector<Segment> segments);
  /// As in Pool.
  [[nodiscard]] const auto& shared() const { return pool_.shared(); }

  /// Whether the user has pressed Ctrl-C, in the foreground.
  [[nodiscard]] bool was_interrupted() const { return was_interrupted_; }

  /// Lets the process exit, so that the next segment gets a new one.
  void dismiss();

 private:
  using AttemptId = protocol::AttemptId;

  /// A segment in hand, and its attempt.
  struct Running {
    Segment segment;
    AttemptId id;
    attempt::State state;
    double began_at = 0;
    double ordered_at = 0;
    Trace trace;
    std::optional<Failure> failure;

    [[nodiscard]] std::int64_t iteration() const {
      return segment.start.iteration + std::ssize(trace.results);
    }
    [[nodiscard]] bool has_ended() const { return state.phase == attempt::Phase::ended; }
  };

  std::vector<Trace> run_all(const std::vector<Segment>& segments);
  void on_ready(AttemptId id) override { on_event(id, attempt::WorkerReady{}); }
  void on_message(AttemptId id, protocol::Message message) override;
  void on_failure(AttemptId id, Failure failure) override;
  void on_warning(const std::string& warning) override { std::cerr << "tune: " << warning << '\n'; }
  void on_room() override { host_->stop(); }

  void on_event(AttemptId id, attempt::Event event);
  void feed(Running& running, attempt::Event event);
  attempt::Verdict judge_result(Running& running, protocol::Report report);
  [[nodiscard]] static attempt::Verdict judge_return(const Running& running, bool has_summary);
  [[nodiscard]] std::int64_t until(const Running& running) const;
  void step_lanes();
  void enforce_deadline();
  void run_until(const std::function<bool()>& is_reached);

  const Experiment* experiment_;
  // It holds nothing but how a script has spelt the metric so far.
  ExperimentState notations_{experiment_->problem.objective};
  std::unique_ptr<LocalHost> host_;
  Pool pool_;
  std::int64_t attempts_ = 0;
  bool was_interrupted_ = false;
  std::map<TrialId, Running> running_;
  // No lane steps while this is above 0.
  std::size_t unplaced_ = 0;
};

}  // namespace tune
