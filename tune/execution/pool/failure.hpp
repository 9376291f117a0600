#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace tune {

/// Whose failure it is. The pool decides that once, and nothing later reads the error's text.
enum class FailureKind : std::uint8_t {
  /// The trainable raised an error, or gave a metric or a checkpoint that cannot be used.
  trial,
  /// Its process crashed, timed out or broke the protocol.
  worker,
  /// Several trials failed together, as lanes of one worker, and any of them may be the cause.
  stack,
  /// The process failed before it began this trial.
  startup,
  /// The trial's share of a GPU may have been too small, and there is a larger one.
  device,
  /// The machine was lost, or cannot start workers while others can.
  node,
  /// The config does not fit the trainable, as when a script's metric has two readings.
  config,
  /// The run cannot go on, as when the experiment's disk is full.
  run
};

/// Why an attempt failed.
struct Failure {
  FailureKind kind = FailureKind::trial;
  std::string error;
  /// The end of what the trial printed.
  std::string output;
  /// Whether the cause may be something that an earlier attempt left in the same process.
  bool may_be_leak = false;
  /// From `signatures_of`.
  std::array<std::string, 2> signatures;
  /// For the kind `stack`: how many trials failed.
  std::int64_t lanes = 1;

  [[nodiscard]] std::string with_output() const {
    return output.empty() ? error : error + "\nThe end of its output:\n" + output;
  }
};

}  // namespace tune
