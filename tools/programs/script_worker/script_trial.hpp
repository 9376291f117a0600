#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/programs/script_worker/folder_watch.hpp"
#include "tools/programs/script_worker/state_folder.hpp"
#include "tune/execution/script/result_scanner.hpp"
#include "tune/execution/script/script_spec.hpp"
#include "tune/worker/attempt.hpp"

namespace tune {

/// One attempt at a trial whose trainable is a script. One that saves at {until} is run once for
/// each stretch between checkpoints, and any other once.
class ScriptTrial {
 public:
  ScriptTrial(const ScriptSpec& script, Trial& trial);

  void run();

 private:
  /// Returns whether it has saved at {until}, and so can go on.
  bool run_once();
  void run_process();
  [[nodiscard]] std::vector<std::string> command() const;
  std::map<std::string, std::string> environment();
  void take(ScannedLine result);
  /// The state's age after that result, which is `stretch_.from` for one that only repeats it.
  std::int64_t age_at(const ScannedLine& result);
  void report(const ScannedLine& result, std::optional<worker::Brought> checkpoint = std::nullopt);
  void find_first_count(std::int64_t count);
  [[nodiscard]] std::int64_t count_at(std::int64_t age) const {
    return age - (counts_from_zero_ ? 1 : 0);
  }
  void pass_to(std::int64_t age);
  void end_without_metric();
  void end_early();
  void warn(std::string topic, std::string text);
  [[nodiscard]] worker::Brought state_as_checkpoint() const;
  [[nodiscard]] std::string describe_silence() const;
  [[nodiscard]] bool saves_at_until() const {
    return script_->has_until && script_->has_checkpoint_dir;
  }

  const ScriptSpec* script_;
  Trial* trial_;
  worker::Attempt* attempt_;
  FolderWatch watch_;
  std::optional<StateFolder> state_;
  // Said after a failure, if TUNE_CONFIG does not hold the config.
  std::string config_notice_;

  // These four go with the state into its checkpoints. Its age is its iterations over all its
  // trials, which for a PBT clone need not be the trial's own count.
  std::int64_t age_ = 0;
  bool counts_from_zero_ = false;
  // Whether it has printed a result for each iteration of a stretch of several.
  bool has_run_longer_ = false;
  // The most iterations that there have been from one result with the metric to the next.
  std::int64_t gap_ = 1;

  // One run of the script.
  struct Stretch {
    std::int64_t from = 0;
    std::int64_t until = 0;
    std::int64_t results = 0;
    // As in ResultReader.
    bool has_counted_zero = false;
    std::optional<double> last_count;
    bool has_exited = false;
    // The result at `until`, which waits for the script to save and exit.
    std::optional<ScannedLine> last;
  };
  Stretch stretch_;
};

}  // namespace tune
