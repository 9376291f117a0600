#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "tune/worker/attempt.hpp"
#include "tune/worker/deferred_term.hpp"
#include "tune/worker/lane.hpp"

namespace tune::worker {

/// A worker under `trials_per_worker`: it holds a lane for each of several attempts, and at each
/// Step trains them in stacks of those that agree on the shared parameters.
class LaneWorker {
 public:
  LaneWorker(Channel& channel, Cache& cache, const detail::Stackable& trainable)
      : channel_(&channel), cache_(&cache), trainable_(&trainable) {}
  LaneWorker(const LaneWorker&) = delete;
  LaneWorker& operator=(const LaneWorker&) = delete;
  /// Lanes are left only if tune has gone, and then nothing can be saved.
  ~LaneWorker() {
    for (const Member& member : members_) member.attempt->forgo_last_save();
  }

  void obey(protocol::Envelope<protocol::Order> order);

 private:
  struct Member {
    std::shared_ptr<Attempt> attempt;
    std::unique_ptr<Lane> lane;
  };
  using Stack = std::vector<Member*>;

  void start(protocol::AttemptId id, protocol::Start start);
  void step();
  /// Returns false if the stack has failed, and its members are gone.
  bool step(const Stack& stack);
  [[nodiscard]] std::vector<Stack> stacks();
  /// Runs `work`, and finishes the member with its error if it throws.
  void guarded(Member& member, const std::function<void()>& work);
  void finish(Member& member, protocol::Finished finished);

  Channel* channel_;
  Cache* cache_;
  const detail::Stackable* trainable_;
  std::list<Member> members_;
  // While there are members.
  std::optional<DeferredTerm> deferred_term_;
};

}  // namespace tune::worker
