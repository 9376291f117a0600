#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/simulated_disk.hpp"
#include "tune/config/experiment.hpp"
#include "tune/core/experiment_state.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune::simulation {

/// A broken invariant. It is no std::exception, so that nothing under test can catch it.
struct Violation {
  std::string what;
};

inline void require(bool holds, const char* promise) {
  if (!holds) throw Violation{promise};  // NOLINT(*-exception-baseclass)
}

/// Follows the journal as it is on the simulated disk, not as the controller believes it to be, and
/// checks the promises that tune makes about it and the checkpoints.
class Auditor {
 public:
  Auditor(SimulatedDisk& disk, const ExperimentDir& dir, const Experiment& experiment);

  /// What the journal on the disk says now.
  const ExperimentState& state();
  [[nodiscard]] std::size_t lines() const { return lines_.size(); }

  void after_event(double now);
  /// A worker was answered for a result, or for the checkpoint saved at it.
  void result_answered(TrialId trial, std::int64_t iteration);
  void save_answered(TrialId trial, std::int64_t iteration);
  void late_result_answered(TrialId trial, std::int64_t iteration);
  void check_seeds(const TrialState& trial, const protocol::Start& start) const;
  void check_worker(protocol::AttemptId attempt, bool is_used) const;
  /// The run is over, so the next one's clock starts anew.
  void after_run(double now, bool cuts_power);
  /// Flips a bit in some checkpoint.
  void damage_a_checkpoint(Random& random);
  void at_end();

 private:
  struct Line {
    std::size_t end;
    double written_at;
  };

  void catch_up();
  [[nodiscard]] std::int64_t first_seed(const TrialState& trial, TrialId ancestor) const;
  void check_exploit(const TrialExploited& fact);
  void check_end(const TrialEnded& fact);
  void check_drop(const CheckpointDropped& fact);
  void check_removal(const std::filesystem::path& path);

  SimulatedDisk* disk_;
  const ExperimentDir* dir_;
  const Experiment* experiment_;
  std::shared_ptr<SimulatedDisk::Node> journal_;
  ExperimentState state_;
  std::vector<Line> lines_;
  double now_ = 0;
  // By path: the checkpoints that are live, and where in the journal the others were dropped.
  std::map<std::string, CheckpointName> live_;
  std::map<std::string, std::size_t> dropped_at_;
  std::set<CheckpointName> damaged_;
  // The attempts that are to run on a new worker.
  std::set<std::pair<TrialId, std::int64_t>> fresh_retries_;
  std::map<TrialId, std::size_t> committed_at_;
  // The journal up to here holds a checkpoint that was answered for.
  std::size_t promised_bytes_ = 0;
};

}  // namespace tune::simulation
