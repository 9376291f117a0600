#include "tune/worker/lane_worker.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace tune::worker {

void LaneWorker::obey(protocol::Envelope<protocol::Order> order) {
  if (auto* begun = std::get_if<protocol::Start>(&order.body)) {
    start(order.attempt, std::move(*begun));
    return;
  }
  if (std::holds_alternative<protocol::Step>(order.body)) {
    step();
    return;
  }
  const auto member =
      std::ranges::find(members_, order.attempt, [](Member& each) { return each.attempt->id(); });
  if (member == members_.end()) return;
  if (const auto* save = std::get_if<protocol::Save>(&order.body)) {
    guarded(*member, [&] { member->attempt->answer(*save); });
  } else if (std::holds_alternative<protocol::Halt>(order.body) || member->lane->is_done()) {
    finish(*member, {});
  } else {
    DeferredTerm::deliver_if_overdue();
  }
}

void LaneWorker::start(protocol::AttemptId id, protocol::Start start) {
  if (members_.empty()) deferred_term_.emplace();
  // Cached values and process-wide settings stay for as long as any lane may rely on them.
  cache_->process().keep_for_object();
  Member& member = members_.emplace_back(
      Member{.attempt = std::make_shared<Attempt>(*channel_, *cache_, id, std::move(start))});
  guarded(member, [&] {
    member.attempt->prepare();
    Trial trial(member.attempt);
    member.lane = trainable_->set_up(trial);
    if (member.lane->is_done()) finish(member, {});
  });
}

void LaneWorker::step() {
  const auto began = std::chrono::steady_clock::now();
  Stack stepped;
  for (const Stack& stack : stacks()) {
    if (step(stack)) stepped.insert(stepped.end(), stack.begin(), stack.end());
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  for (Member* member : stepped) {
    guarded(*member, [&] {
      const Metrics metrics = detail::Stackable::take_result(*member->lane);
      member->attempt->post({.metrics = metrics.json(),
                             .seconds = taken.count(),
                             .is_last = member->lane->is_done()});
    });
  }
}

bool LaneWorker::step(const Stack& stack) {
  std::vector<Lane*> lanes;
  lanes.reserve(stack.size());
  for (const Member* member : stack) lanes.push_back(member->lane.get());
  protocol::Finished failed;
  try {
    trainable_->step(lanes);
    return true;
  } catch (...) {
    failed = describe(std::current_exception());
  }
  failed.lanes = std::ssize(stack);
  for (Member* member : stack) finish(*member, failed);
  return false;
}

std::vector<LaneWorker::Stack> LaneWorker::stacks() {
  std::vector<Stack> alike;
  for (Member& member : members_) {
    const auto found = std::ranges::find_if(alike, [&](const Stack& stack) {
      const Lane& first = *stack.front()->lane;
      return first.phase() == member.lane->phase() &&
             first.config().agrees_with(member.lane->config(), trainable_->shared());
    });
    (found == alike.end() ? alike.emplace_back() : *found).push_back(&member);
  }
  std::vector<Stack> parts;
  for (const Stack& stack : alike) {
    const std::size_t most =
        std::clamp<std::size_t>(stack.front()->lane->most_at_once(), 1, stack.size());
    const std::size_t count = (stack.size() + most - 1) / most;
    const std::size_t first = parts.size();
    parts.resize(first + count);
    for (std::size_t i = 0; i < stack.size(); ++i) parts[first + (i % count)].push_back(stack[i]);
  }
  return parts;
}

void LaneWorker::guarded(Member& member, const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    finish(member, describe(std::current_exception()));
  }
}

void LaneWorker::finish(Member& member, protocol::Finished finished) {
  const std::shared_ptr<Attempt> attempt = member.attempt;
  attempt->forgo_last_save();
  members_.remove_if([&](const Member& each) { return &each == &member; });
  if (DeferredTerm::is_pending()) finished.needs_restart = true;
  attempt->finish(std::move(finished), /*measures_memory=*/members_.empty());
  if (!members_.empty()) return;
  deferred_term_.reset();
  cache_->process().after_trial();
  cache_->process().put_back_settings();
}

}  // namespace tune::worker
