#pragma once

namespace tune {

/// Counts the tries in a row at which no worker has come up. Times are the loop's.
class StartupFailures {
 public:
  void note_worker_started() { tries_ = 0; }

  /// Returns whether the run should stop, which is at the third try. Workers that were starting at
  /// the same time count as one try.
  bool note_failed_start(double launched_at, double now) {
    if (tries_ == 0 || launched_at >= last_try_ended_at_) {
      ++tries_;
      last_try_ended_at_ = now;
    }
    return tries_ >= 3;
  }

 private:
  int tries_ = 0;
  double last_try_ended_at_ = 0;
};

}  // namespace tune
