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
#include "tune/execution/script/stretches.hpp"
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
  void run_process(std::int64_t until);
  [[nodiscard]] std::vector<std::string> command(std::int64_t until) const;
  std::map<std::string, std::string> environment();
  void report(const ScannedLine& result,
              std::optional<worker::OwnCheckpoint> checkpoint = std::nullopt);
  void add_findings();
  [[nodiscard]] worker::OwnCheckpoint state_as_checkpoint() const;
  [[nodiscard]] std::string describe_silence() const;

  const ScriptSpec* script_;
  Trial* trial_;
  worker::Attempt* attempt_;
  FolderWatch watch_;
  std::optional<StateFolder> state_;
  // Only for a script that saves at {until}.
  std::optional<Stretches> stretches_;
  // Said after a failure, if TUNE_CONFIG does not hold the config.
  std::string config_notice_;
};

}  // namespace tune
