#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "tune/core/any_fact.hpp"
#include "tune/core/experiment_state.hpp"
#include "tune/core/loop.hpp"
#include "tune/core/observer.hpp"
#include "tune/store/checkpoint_files.hpp"
#include "tune/store/disk.hpp"
#include "tune/store/experiment_dir.hpp"
#include "tune/store/journal.hpp"

namespace tune {

/// An experiment directory that is open for writing. Its state is always what the journal adds up
/// to, and whatever may wait for the disk happens off the loop. The caller holds the lock. Before
/// it touches a checkpoint, and at each tick, it throws an Error if the journal is no longer in
/// place.
class Store {
 public:
  /// Why a checkpoint cannot be used.
  struct Defect {
    std::string description;
    /// If so, it has been set aside and dropped. Otherwise we only lack the rights to read it.
    bool is_damage = true;
  };
  using Verified = std::function<void(const std::optional<Defect>&)>;

  /// Replays the journal to the state and to `observers`, which hear every later fact too, and
  /// removes the half-written and dropped checkpoints that a killed run left.
  Store(Disk& disk, Loop& loop, ExperimentDir dir, Objective objective,
        std::vector<Observer*> observers);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  /// Cancels the checksums and syncs of checkpoints that are still under way.
  ~Store() { stop_.request_stop(); }

  [[nodiscard]] const ExperimentDir& dir() const { return dir_; }
  [[nodiscard]] const ExperimentState& state() const { return state_; }
  /// For when the run is over.
  ExperimentState take_state() { return std::move(state_); }
  /// How long controllers have run this experiment, all together.
  [[nodiscard]] double elapsed_s() const;

  void record(const Fact& fact);
  /// Makes the facts so far survive this process. Call it before acting on one.
  void flush() { journal_->flush(); }
  /// Makes the facts so far survive a power cut, and calls `then`.
  void sync(Loop::Task then);
  /// The same, on this thread.
  void sync_now();
  /// Starts the writing that can wait a moment. Call it several times a second.
  void tick();
  /// Finishes all writing, and calls `then`.
  void close(Loop::Task then);

  /// Where an attempt is to save the trial's latest result.
  [[nodiscard]] std::filesystem::path staging(TrialId trial, std::int64_t attempt) const;
  /// Makes what an attempt has saved into a durable checkpoint, which the caller then records.
  void seal(TrialId trial, std::int64_t attempt, std::function<void(Sealed)> then);
  /// Removes whatever an attempt that is over had begun to save.
  void discard_unsealed(TrialId trial, std::int64_t attempt);
  /// Records that a checkpoint is dropped, and deletes it once that is synced.
  void drop(CheckpointName name);
  /// Reads a checkpoint through, and compares it with its manifest.
  void verify(CheckpointName name, Verified then);

  /// Appends to the trial's error.txt.
  void write_error(TrialId trial, std::string_view text);
  [[nodiscard]] bool is_disk_full() const { return disk_->is_full(dir_.root()); }

 private:
  void apply(const Fact& fact, double elapsed_s);
  /// `dropped` is sorted.
  void tidy(const TrialState& trial, const std::vector<CheckpointName>& dropped);
  void write_params();
  void in_background(Loop::Task work, Loop::Task then = {});

  Disk* disk_;
  Loop* loop_;
  ExperimentDir dir_;
  ExperimentState state_;
  std::vector<Observer*> observers_;
  std::unique_ptr<JournalWriter> journal_;
  double clock_offset_ = 0;

  int background_jobs_ = 0;
  std::stop_source stop_;
  Loop::Task on_closed_;
  std::int64_t synced_lines_ = 0;
  double synced_at_ = 0;
  // Dropped checkpoints, which are deleted after the next sync.
  std::vector<std::filesystem::path> to_delete_;
  // Clones of one donor share a reading of its checkpoint.
  std::map<CheckpointName, std::vector<Verified>> verifying_;
  std::set<TrialId> unwritten_params_;
  bool is_writing_params_ = false;
};

}  // namespace tune
