#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tune/core/ids.hpp"
#include "tune/core/loop.hpp"
#include "tune/execution/pool/allocator.hpp"
#include "tune/execution/pool/error_text.hpp"
#include "tune/execution/pool/failure.hpp"
#include "tune/execution/pool/group.hpp"
#include "tune/execution/pool/launcher.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/store/disk.hpp"

namespace tune {

struct PoolSettings {
  Launch launch;
  /// Empty for the only one that the program serves.
  std::string trainable;
  Capacity capacity;
  std::int64_t max_workers = 1;
  bool reuse = true;
  /// True if a worker starts a process for each attempt, so that none leaves anything behind.
  bool isolates_attempts = false;
  /// How long a worker may take to exit by itself.
  double exit_grace_s = 0;
  /// The experiment's directory, if any. When its disk is full, no failure is a trial's.
  std::filesystem::path dir;
};

/// Lends workers to attempts: launches, places, reuses and replaces them. A worker holds its
/// resources until its process is gone, so nothing is oversubscribed even for a moment. A group of
/// processes counts as one worker here.
class Pool {
 public:
  using AttemptId = protocol::AttemptId;

  /// Called from the loop, never from inside a call to the pool.
  class Listener {
   public:
    /// The new worker that the attempt was waiting for is up.
    virtual void on_ready(AttemptId attempt) = 0;
    /// Any message but a Finished with an error, which comes as a failure.
    virtual void on_message(AttemptId attempt, protocol::Message message) = 0;
    /// The trainable raised an error, or its worker died. The attempt no longer has a worker.
    virtual void on_failure(AttemptId attempt, Failure failure) = 0;
    virtual void on_warning(const std::string& warning) = 0;
    /// A worker has gone, and its resources are free.
    virtual void on_room() = 0;

   protected:
    ~Listener() = default;
  };

  /// Where an attempt runs, as TrialStarted records it.
  struct Location {
    std::int64_t pid;
    std::string gpus;
    std::optional<std::string> nodes;
  };

  Pool(Launcher& launcher, Loop& loop, Disk& disk, PoolSettings settings);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  void set_listener(Listener& listener) { listener_ = &listener; }
  [[nodiscard]] const Allocator& allocator() const { return allocator_; }
  [[nodiscard]] bool is_empty() const { return workers_.empty(); }
  /// How many trials with this request can run at a time.
  [[nodiscard]] std::int64_t slots(const Resources& request) const {
    return allocator_.slots_for(request, settings_.max_workers);
  }

  /// Whether `acquire` would succeed. If not, idle workers that are in the way start to leave.
  bool make_room(const Resources& request, bool needs_new = false);

  /// Gives the attempt a worker, whose output goes to `log`. Returns whether that is ready now.
  bool acquire(AttemptId attempt, const Resources& request, std::filesystem::path log,
               bool needs_new = false);

  // The next four need the attempt to have a worker.

  [[nodiscard]] Location location(AttemptId attempt) const;
  /// It fills in the trainable and the device of a Start.
  void send(AttemptId attempt, protocol::Order order);
  /// Takes back a worker that has finished, and keeps it for reuse if it is sound.
  void release(AttemptId attempt, const protocol::Finished& finished);
  /// Takes back a worker by killing it. `reason` completes "the worker …". The failure is of the
  /// kind `blamed`, unless the pool knows of a cause outside the trial.
  Failure kill_worker(AttemptId attempt, FailureKind blamed, const std::string& reason);

  /// Places nothing more there, and blames no trial for what becomes of its workers there.
  void give_up_node(std::size_t node);

  /// Asks the worker that ran this attempt last to exit, if it is idle.
  void dismiss_worker_of(AttemptId attempt);
  /// Asks every idle worker to exit.
  void dismiss_idle();

 private:
  struct Worker;
  using WorkerId = Id<Worker>;

  Worker& launch(const Resources& request);
  [[nodiscard]] std::vector<Rank> ranks_for(const Worker& worker) const;
  Worker* find_idle(const Resources& request);
  Worker& take_back(AttemptId attempt);

  void on_hello(Worker& worker, const protocol::Hello& hello);
  void on_message(Worker& worker, AttemptId attempt, protocol::Message message);
  void on_closed(Worker& worker);
  void on_exit(Worker& worker, const Exit& exit);
  void kill_and_report(Worker& worker, const std::string& reason);
  void report_loss(Worker& worker, const std::string& reason);

  Failure classify(const Worker& worker, FailureKind blamed, std::string error, Symptom symptom);
  [[nodiscard]] bool is_out_of_space(Symptom symptom) const;
  [[nodiscard]] bool may_need_larger_share(const Worker& worker, Symptom symptom) const;
  [[nodiscard]] bool has_lost_node(const Worker& worker) const;
  [[nodiscard]] bool can_spare_node_of(const Worker& worker) const;
  void count_failed_start(std::size_t node, const std::string& error);

  void dismiss(Worker& worker);
  void kill(Worker& worker);
  void warn(std::string warning);
  void later(double seconds, const Worker& worker, std::function<void(Worker&)> task);

  Launcher* launcher_;
  Loop* loop_;
  Disk* disk_;
  Listener* listener_ = nullptr;
  PoolSettings settings_;
  Allocator allocator_;
  std::map<WorkerId, std::unique_ptr<Worker>> workers_;
  // A trial has one attempt at a time.
  std::map<TrialId, Worker*> lent_;
  std::vector<Worker*> idle_;
  WorkerId next_id_;
  bool has_ever_started_ = false;
  bool has_warned_of_leak_ = false;
  // For each node, the workers in a row that have not come up there.
  std::map<std::size_t, int> failed_starts_;
};

}  // namespace tune
