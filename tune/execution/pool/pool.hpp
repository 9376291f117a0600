#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/ids.hpp"
#include "tune/core/loop.hpp"
#include "tune/execution/pool/allocator.hpp"
#include "tune/execution/pool/error_text.hpp"
#include "tune/execution/pool/failure.hpp"
#include "tune/execution/pool/group.hpp"
#include "tune/execution/pool/lanes.hpp"
#include "tune/execution/pool/launcher.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/store/disk.hpp"

namespace tune {

struct PoolSettings {
  Launch launch;
  /// Empty for the only one that the program serves.
  std::string trainable;
  Capacity capacity;
  /// The most trials at a time, and so the most workers.
  std::int64_t max_trials = 1;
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
/// processes counts as one worker here. Under `trials_per_worker`, a worker has a lane for each of
/// several attempts.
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

  /// What an attempt needs.
  struct Request {
    Resources resources;
    /// Whether its worker must have run no trial.
    bool needs_new = false;
    /// The most lanes that its worker may fill, if that is fewer than it has.
    std::optional<std::int64_t> most_lanes;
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
    return allocator_.slots_for(request, settings_.max_trials);
  }

  /// Whether `acquire` would succeed. If not, idle workers that are in the way start to leave.
  bool make_room(const Request& request);

  /// Gives the attempt a worker, whose output goes to `log`. Returns whether that is ready now.
  /// Attempts share a worker only once no other fits, and then those that can be stacked.
  bool acquire(AttemptId attempt, const Request& request, const Config& config,
               std::filesystem::path log);

  /// Sends a Step to each worker whose lanes are all ready for one, and returns their attempts.
  /// With `expects_more`, one that has a free lane waits for up to a second.
  std::vector<AttemptId> step_lanes(bool expects_more);
  /// The parameters that one stack must share. It is set once a worker has said that it can stack.
  [[nodiscard]] const std::optional<std::vector<std::string>>& shared() const { return shared_; }

  // The next seven need the attempt to have a worker.

  /// Whether it is a lane that only waits for its neighbours.
  [[nodiscard]] bool awaits_step(AttemptId attempt) const;
  /// Ends the limit `most_lanes` of its request.
  void allow_all_lanes(AttemptId attempt);
  /// Whether it should leave its lane for a waiting `request` that allows only a small stack. That
  /// is so on the emptiest worker.
  [[nodiscard]] bool is_in_the_way(AttemptId attempt, const Request& request) const;
  [[nodiscard]] Location location(AttemptId attempt) const;
  /// It fills in the trainable and the device of a Start.
  void send(AttemptId attempt, protocol::Order order);
  /// Takes back a worker that has finished, and keeps it for reuse if it is sound.
  void release(AttemptId attempt, const protocol::Finished& finished);
  /// Takes back a worker by killing it. `reason` completes "the worker …". The failure is of the
  /// kind `blamed`, unless the pool knows of a cause outside the trial. Its other lanes fail later.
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
  [[nodiscard]] bool can_launch(const Resources& request) const;
  Worker* find_free_lane(const Request& request, const Config* config);
  const LaneState& take_back(Worker& worker, AttemptId attempt);
  void keep_or_dismiss(Worker& worker);

  void on_hello(Worker& worker, const protocol::Hello& hello);
  void on_message(Worker& worker, AttemptId known_as, protocol::Message message);
  void on_closed(Worker& worker);
  void on_exit(Worker& worker, const Exit& exit);
  void kill_and_report(Worker& worker, const std::string& reason);
  void report_loss(Worker& worker, const std::string& reason);

  /// `suspects` is how many lanes may have caused it.
  Failure classify(Worker& worker, const LaneState& lane, FailureKind blamed, std::string error,
                   Symptom symptom, std::int64_t suspects);
  [[nodiscard]] bool is_out_of_space(Symptom symptom) const;
  [[nodiscard]] bool may_need_larger_share(const Worker& worker, Symptom symptom) const;
  [[nodiscard]] bool has_lost_node(const Worker& worker) const;
  [[nodiscard]] bool can_spare_node_of(const Worker& worker) const;
  void count_failed_start(std::size_t node, const std::string& error);

  void dismiss(Worker& worker);
  void kill(Worker& worker, const std::string& reason);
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
  std::optional<std::vector<std::string>> shared_;
  bool has_ever_started_ = false;
  bool has_warned_of_leak_ = false;
  // For each node, the workers in a row that have not come up there.
  std::map<std::size_t, int> failed_starts_;
};

}  // namespace tune
