#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "tune/protocol/messages.hpp"
#include "tune/worker/brought_checkpoint.hpp"
#include "tune/worker/cache.hpp"
#include "tune/worker/channel.hpp"
#include "tune/worker/late_change.hpp"
#include "tune/worker/loop_start.hpp"
#include "tune/worker/trial.hpp"

namespace tune::worker {

/// Unwinds a trainable. It is not a std::exception, so that ordinary handlers let it pass.
struct Halted {};

/// An error that lies in the config, so that no other trial would do better.
class StopsRun : public Error {
 public:
  using Error::Error;
};

/// A checkpoint that the trainable has written itself.
struct OwnCheckpoint {
  std::filesystem::path path;
  Sharing sharing = Sharing::copy;
  /// Is stored with it. An attempt that starts from it finds this in `brought_notes`.
  Json notes;
};

/// The last message of an attempt that has thrown.
protocol::Finished describe(const std::exception_ptr& thrown);

/// The worker's side of one attempt at a trial. It implements Trial.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(Channel& channel, Cache& cache, protocol::AttemptId id, protocol::Start start);

  /// Runs `train` and tells the pool how it went. Returns whether the worker can take another.
  bool run(const TrainFunction& train);

  // The parts of `run` and `report`, for a LaneWorker, which reads the orders itself.

  /// Prepares the device and seeds the set-up.
  void prepare();
  /// Sends a result, and does not wait for the answer.
  void post(protocol::Report report, std::optional<OwnCheckpoint> checkpoint = std::nullopt);
  /// Throws an Error if the save fails.
  void answer(const protocol::Save& order);
  /// From now on, destroying a Tracked guard saves nothing.
  void forgo_last_save() { stage_ = Stage::over; }
  void finish(protocol::Finished finished, bool measures_memory);

  [[nodiscard]] protocol::AttemptId id() const { return id_; }
  [[nodiscard]] const protocol::Start& start() const { return start_; }
  [[nodiscard]] std::int64_t seed() const { return loop_.value().seed(); }
  [[nodiscard]] Cache& cache() const { return *cache_; }
  [[nodiscard]] LoopStart& loop() { return loop_.value(); }

  /// Trial::iteration(). The first such read may mark where the training loop begins.
  std::int64_t read_iteration(const std::source_location& place);
  void seed_generators() const;
  /// Says that the trainable never ends by itself, so that it is halted at a limit.
  void mark_endless() { is_endless_ = true; }
  /// Says that its function returns Metrics.
  void expect_returned() { returns_metrics_ = true; }
  void report(protocol::Report report, std::optional<OwnCheckpoint> checkpoint = std::nullopt);
  /// Trial::checkpoint(). Like `track`, it marks that the loop comes later.
  std::optional<std::filesystem::path> read_checkpoint();
  /// Null if the attempt does not start from a checkpoint that was brought.
  [[nodiscard]] Json brought_notes() const;
  /// For a trainable that is returning: gives its last result a checkpoint after all.
  void close_with(OwnCheckpoint checkpoint);
  /// As of the latest order.
  [[nodiscard]] const protocol::Proceed& latest_proceed() const { return latest_proceed_; }
  /// The fields that it adds to its Finished message.
  [[nodiscard]] protocol::Finished& finished_message() { return finished_message_; }
  /// What its function returned: its summary, or its one result if it has reported none.
  void take_returned(const Metrics& metrics);
  /// `generators` gives the states of the random generators in it, if that is known.
  void track(const std::string& name, StateCallback save, const StateCallback& load,
             std::function<Json()> generators);
  /// Runs `work`, and leaves its time out of the trial's.
  void untimed(const std::function<void()>& work);
  /// Called when a Tracked guard is destroyed. The first one makes a last save and ends all
  /// tracking, so that a checkpoint is never partial.
  void untrack() noexcept;

 private:
  enum class Stage : std::uint8_t { training, untracked, halted, over };

  [[nodiscard]] bool has_reported() const { return iteration_ > start_.iteration; }
  [[nodiscard]] bool is_alone() const { return start_.world_size.value_or(1) == 1; }
  void send(const protocol::Message& message);
  [[nodiscard]] bool brings_checkpoints() const {
    return has_brought_ || (has_read_checkpoint_ && savers_.empty());
  }
  void check_can_report();
  void bring(OwnCheckpoint checkpoint);
  bool await_proceed();
  bool release_save();
  [[noreturn]] void halt();
  /// Sets `failure_` if it returns false.
  bool try_to_save(const std::filesystem::path& dir);
  void save(const std::filesystem::path& dir);
  void call_savers(const std::filesystem::path& dir);
  [[nodiscard]] std::filesystem::path saved_folder(const std::string& name) const;

  Channel* channel_;
  Cache* cache_;
  protocol::AttemptId id_;
  protocol::Start start_;
  std::int64_t iteration_;
  Stage stage_ = Stage::training;
  std::map<std::string, StateCallback> savers_;
  // The attempt fails with this even if the trainable catches what is thrown.
  std::optional<std::string> failure_;
  std::optional<Json> summary_;
  protocol::Proceed latest_proceed_;
  protocol::Finished finished_message_;
  // The checkpoint that has come with the result in hand.
  std::optional<OwnCheckpoint> brought_;
  // Whether this attempt, or the one that saved its checkpoint, has brought any.
  bool has_brought_ = false;
  bool has_read_checkpoint_ = false;
  Claims claims_;
  bool is_endless_ = false;
  bool has_sent_endless_ = false;
  bool returns_metrics_ = false;

  std::optional<LoopStart> loop_;
  std::optional<LateChangeWatch> watch_;
  // Reads of the iteration from a save or load callback say nothing about the loop.
  bool is_in_callback_ = false;
  // A checkpoint whose state is written, but whose generators' file must wait until we know where
  // the loop begins.
  std::optional<std::filesystem::path> held_save_;
  Json held_generators_;
  // The names under which this rank saved nothing.
  std::vector<std::string> unsaved_;

  std::chrono::steady_clock::time_point iteration_began_ = std::chrono::steady_clock::now();
  bool is_time_adjusted_ = false;
};

}  // namespace tune::worker
