#pragma once

#include <filesystem>
#include <optional>

#include "tune/commands/rerun/source.hpp"

namespace tune {

/// Trains a trial's best result again, as the one trial of an experiment in `out`. By default that
/// is the confirmed winner, or else the best. A --set of `param_space` applies to every stretch.
/// The outcome is `failed` if the trial diverges, or ends before its schedule's last stretch.
RunResult retrain(const RerunRequest& request, std::optional<TrialId> trial,
                  std::optional<std::int64_t> iteration, const std::filesystem::path& out);

/// What the user should know of how a retrained trial has ended, as lines for a terminal.
std::string describe_retraining(const RunResult& result);

}  // namespace tune
