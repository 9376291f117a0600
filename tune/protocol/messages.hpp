#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tune/core/config.hpp"
#include "tune/core/ids.hpp"
#include "tune/core/start_reason.hpp"

// The lines between the pool and a worker. docs/protocol.md is their specification.

namespace tune::protocol {

inline constexpr std::int64_t version = 1;
/// The environment variable that holds the number of the worker's socket.
inline constexpr const char* descriptor_variable = "TUNE_FD";
/// In a checkpoint, where tune's own workers keep their random generators.
inline constexpr const char* generators_file = ".tune-generators.json";
inline constexpr std::size_t max_metrics_bytes = 1U << 20U;
inline constexpr std::size_t max_message_bytes = max_metrics_bytes + 1024;

/// Names the attempt that a line belongs to.
struct AttemptId {
  TrialId trial;
  std::int64_t number = 0;
  bool operator==(const AttemptId&) const = default;
};

// From the worker.

/// Its first line, and the only one outside an attempt.
struct Hello {
  std::int64_t protocol = version;
  std::vector<std::string> trainables;
  /// Why it can run no trial at all.
  std::optional<std::string> error;
  /// The trainables that can run in lanes, each with the parameters that one stack must share.
  std::optional<Json> stacks;
};

/// The trial has state that it can save. Not answered.
struct Tracking {};

/// Answered by Save, Proceed or Halt.
struct Report {
  Json metrics;
  /// How long the iteration took, where that is not simply the time since the last order.
  std::optional<double> seconds;
  /// True if the trainable never ends by itself, and so is to be halted at a limit.
  bool endless = false;
  /// True if the trainable has brought a checkpoint with this result, and false if this result
  /// cannot be saved, though others can. Without it, a trial that tracks state can be saved.
  std::optional<bool> has_checkpoint;
  /// True if the training ends with this result. It is then saved as a trial's end is.
  bool is_last = false;
  /// For a script: the line that the metric was read from, and its notation as in NotationSeen.
  std::optional<std::string> line;
  std::optional<std::string> unit;
  std::optional<std::string> comma;
};

/// The trial is ending by itself, and this is the last chance to save it. Answered as a Report is.
struct Closing {
  /// True if a summary follows. The state may have changed since the last report.
  bool has_summary = false;
  /// True if the state must not pass for the last result's. It is then saved only for the summary.
  bool is_past_result = false;
};

/// Answered as the Report or Closing before it.
struct Saved {
  /// True if the function has come to its end since, so that there is nothing left to pause.
  bool is_last = false;
};

/// The attempt is over, its output is flushed, and the worker awaits the next Start.
struct Finished {
  std::optional<std::string> error;
  /// True if the worker cannot be trusted with another trial.
  bool needs_restart = false;
  /// The memory that it still holds, less what it caches on purpose.
  std::optional<std::int64_t> host_bytes;
  std::optional<std::int64_t> device_bytes;
  /// From rank 0, if MASTER_PORT is still in use: a free one, for its group's next trials.
  std::optional<std::int64_t> master_port;
  /// The metrics that the function returned.
  std::optional<Json> summary;
  /// For the user: a text for each topic.
  std::optional<std::map<std::string, std::string>> warnings;
  /// True if the error lies in the config, so that no other trial would do better.
  bool stops_run = false;
  /// For a script: the files in its working directory that changed while it ran.
  std::optional<std::vector<std::string>> changed_files;
  /// If the error came from a step that several lanes took together: how many.
  std::optional<std::int64_t> lanes;
};

using Message = std::variant<Tracking, Report, Closing, Saved, Finished>;

// To the worker.

struct Start {
  std::string trainable;
  Config config;
  /// Seeds the set-up. It is the seed of the trial that first trained these weights.
  std::int64_t seed = 0;
  /// Seeds a clone's training loop.
  std::optional<std::int64_t> loop_seed;
  std::string dir;
  std::string device;
  StartReason reason = StartReason::fresh;
  std::int64_t iteration = 0;
  std::optional<std::string> checkpoint;
  /// In a group of workers.
  std::optional<std::int64_t> rank;
  std::optional<std::int64_t> world_size;
  /// The latest port that rank 0 has sent in a Finished, if any.
  std::optional<std::int64_t> master_port;
  /// As in Proceed.
  bool is_at_limit = false;
  std::optional<std::int64_t> until;
  /// True if the trial is one of several on this worker, and trains only at each Step.
  bool is_lane = false;
  /// True if the trial need not report the metric, as when it is retrained with no validation set.
  bool is_metric_optional = false;
  /// No field of the line. The pool gives this as "trial" in all lines of the attempt.
  std::optional<TrialId> known_as;
};

struct Save {
  /// The worker creates it.
  std::string dir;
  /// True if the scheduler will then pause the trial.
  bool pausing = false;
};

struct Proceed {
  /// True if the trial has reached `max_t` or `stop`, and should end without another result.
  bool is_at_limit = false;
  /// For a script with {until}: the trial's iteration at which it is next to save, or to end.
  std::optional<std::int64_t> until;
};

struct Halt {};

/// Every lane of the worker trains for one iteration, and reports. It names any one of them.
struct Step {};

using Order = std::variant<Start, Save, Proceed, Halt, Step>;

template <class Body>
struct Envelope {
  AttemptId attempt;
  Body body;
};

/// A line, with its newline.
std::string encode(const Hello& hello);
std::string encode(AttemptId attempt, const Message& message);
std::string encode(AttemptId attempt, const Order& order);

/// Each throws an Error that says what is wrong with the line.
Hello decode_hello(std::string_view line);
Envelope<Message> decode_message(std::string_view line);
Envelope<Order> decode_order(std::string_view line);

}  // namespace tune::protocol
