#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "tune/store/experiment_dir.hpp"

namespace tune::cli {

/// The Slurm job that `tune submit` last queued for a directory, if any.
class SubmittedJob {
 public:
  explicit SubmittedJob(const ExperimentDir& dir) : root_(dir.root()) {}

  /// Empty if there is none.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::filesystem::path log() const { return root_ / "slurm.log"; }
  /// From what sbatch printed.
  void remember(const std::string& answer) const;

  /// Whether it is waiting, running or being requeued. Slurm is asked only every few seconds.
  bool is_in_queue();

 private:
  [[nodiscard]] std::filesystem::path id_file() const { return root_ / "slurm.job"; }

  std::filesystem::path root_;
  std::optional<std::chrono::steady_clock::time_point> seen_at_;
};

}  // namespace tune::cli
