#pragma once

namespace tune::worker {

/// While this lives, a TERM from anyone but tune or this process is put off. systemd and Slurm send
/// one to every process at once, and the trial must live to its next report to be saved.
class DeferredTerm {
 public:
  /// Leaves a handler of the user's alone.
  DeferredTerm();
  DeferredTerm(const DeferredTerm&) = delete;
  DeferredTerm& operator=(const DeferredTerm&) = delete;
  ~DeferredTerm();

  [[nodiscard]] static bool is_pending();

  /// Call it when tune says to go on. If tune has had time to get the same TERM and is not
  /// stopping, the signal was meant for this worker alone, which now dies of it.
  static void deliver_if_overdue();
};

}  // namespace tune::worker
