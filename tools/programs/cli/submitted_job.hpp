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
  /// From what sbatch printed. Returns false if that names no job.
  [[nodiscard]] bool remember(const std::string& answer) const;

  /// Throws a UsageError unless the job is known to have left the queue.
  void refuse_if_queued() const;

  /// For one who waits: whether the job is pending, running or being requeued. While squeue gives
  /// no answer, it says so once and counts the job as queued. Slurm is asked every few seconds.
  bool is_in_queue();

 private:
  [[nodiscard]] std::filesystem::path id_file() const { return root_ / "slurm.job"; }
  /// Throws a UsageError if Slurm does not answer.
  [[nodiscard]] bool ask_squeue() const;

  std::filesystem::path root_;
  std::optional<std::chrono::steady_clock::time_point> seen_at_;
  bool has_told_of_silence_ = false;
};

}  // namespace tune::cli
