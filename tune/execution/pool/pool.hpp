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
#include "tune/execution/pool/device_fault.hpp"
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
  /// How long a worker may take to exit by itself.
  double exit_grace_s = 0;
};

/// Why an attempt failed.
struct Failure {
  std::string error;
  /// The end of what the trial printed.
  std::string output;

  bool is_fault_of_node = false;
  /// It may not have happened to a trial that had more of its GPU to itself.
  bool needs_more_gpu = false;
};

/// Lends workers to trials: launches, places, reuses and replaces them. A worker holds its
/// resources until its process is gone, so nothing is oversubscribed even for a moment. A group of
/// processes counts as one worker here.
class Pool {
 public:
  /// Called from the loop, never from inside a call to the pool.
  class Listener {
   public:
    /// The worker that the trial was waiting for is up.
    virtual void on_ready(TrialId trial) = 0;
    virtual void on_message(TrialId trial, protocol::Message message) = 0;
    /// The trial's worker died or broke the protocol, and is no longer the trial's.
    virtual void on_lost(TrialId trial, Failure failure) = 0;
    virtual void on_warning(const std::string& warning) = 0;
    /// A worker has gone, and its resources are free.
    virtual void on_room() = 0;

   protected:
    ~Listener() = default;
  };

  /// What a trial's worker is.
  struct Seat {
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
  bool make_room(const Resources& request);

  /// Gives the attempt a worker, whose output goes to `log`. Returns whether that is ready now.
  bool acquire(protocol::AttemptId attempt, const Resources& request, std::filesystem::path log);

  /// These need the trial to have a worker.
  [[nodiscard]] Seat seat(TrialId trial) const;
  /// It fills in the trainable and the device of a Start.
  void send(TrialId trial, protocol::Order order);

  /// Takes back a worker that has finished, and keeps it if it is sound. Returns the failure, if it
  /// told of one.
  std::optional<Failure> release(TrialId trial, const protocol::Finished& finished);

  /// Takes back a worker by killing it. `offence` completes "the worker …".
  Failure revoke(TrialId trial, const std::string& offence);

  /// Places nothing more there, and blames no trial for what becomes of its workers there.
  void give_up_node(std::size_t node);

  /// Asks every idle worker to exit.
  void dismiss_idle();

 private:
  struct Worker;
  using WorkerId = Id<Worker>;

  Worker& launch(const Resources& request);
  [[nodiscard]] std::vector<Rank> ranks_for(const Worker& worker) const;
  [[nodiscard]] bool has_lost_node(const Worker& worker) const;
  Worker* find(WorkerId id);
  Worker* find_idle(const Resources& request);
  Worker& take_back(TrialId trial);
  void on_input(Worker& worker, std::string_view bytes);
  void greet(Worker& worker, const protocol::Hello& hello);
  void on_exit(Worker& worker, const std::string& how);
  void expel(Worker& worker, const std::string& offence);
  Failure failure_of(const Worker& worker, std::string error, DeviceFault fault);
  [[nodiscard]] bool can_spare_node_of(const Worker& worker) const;
  void count_false_start(std::size_t node, const std::string& what);
  void report_loss(Worker& worker, const std::string& what);
  void dismiss(Worker& worker);
  void kill(Worker& worker);
  void later(double seconds, const Worker& worker, std::function<void(Worker&)> task);

  Launcher* launcher_;
  Loop* loop_;
  Disk* disk_;
  Listener* listener_ = nullptr;
  PoolSettings settings_;
  Allocator allocator_;
  std::map<WorkerId, std::unique_ptr<Worker>> workers_;
  std::map<TrialId, Worker*> lent_;
  std::vector<Worker*> idle_;
  WorkerId next_id_;
  bool has_ever_started_ = false;
  bool has_told_of_leak_ = false;
  // For each node, the workers in a row that have not come up there.
  std::map<std::size_t, int> false_starts_;
};

}  // namespace tune
