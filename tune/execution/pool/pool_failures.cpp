// How the Pool decides whose failure it is. docs/architecture.md has the table.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/pool.hpp"
#include "tune/execution/pool/pool_worker.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

void Pool::report_loss(Worker& worker, const std::string& reason) {
  worker.is_leaving = true;
  const std::int64_t suspects = std::max(worker.lanes_lost, worker.lanes.size());
  for (const AttemptId attempt : worker.lanes.attempts()) {
    const LaneState& lane = take_back(worker, attempt);
    // A library that aborts, or throws in a thread of its own, gives the cause only in the output.
    // An error that was printed before the worker's last message is one that it survived.
    const Symptom symptom =
        std::max(classify_error(reason), classify_error(lane.log.tail_since_mark()));
    Failure failure =
        classify(worker, lane, FailureKind::worker, "the worker " + reason, symptom, suspects);
    if (failure.kind == FailureKind::startup && !has_ever_started_) {
      failure.error = fmt::format("{} {} before it took a trial. Does its main call tune::serve?",
                                  settings_.launch.command.front(), reason);
    }
    listener_->on_failure(attempt, std::move(failure));
  }
}

// The widest cause that fits gets the blame.
Failure Pool::classify(Worker& worker, const LaneState& lane, FailureKind blamed, std::string error,
                       Symptom symptom, std::int64_t suspects) {
  FailureKind kind = blamed;
  if (blamed == FailureKind::run || is_out_of_space(symptom)) {
    kind = FailureKind::run;
  } else if (has_lost_node(worker)) {
    kind = FailureKind::node;
  } else if (!worker.has_greeted) {
    kind = can_spare_node_of(worker) ? FailureKind::node : FailureKind::startup;
    if (kind == FailureKind::node && !std::exchange(worker.has_failed_to_start, true))
      count_failed_start(worker.placements.front().node, error);
  } else if (suspects > 1 && blamed != FailureKind::config) {
    kind = FailureKind::stack;
  } else if (lane.stage == LaneState::Stage::reserved && blamed == FailureKind::worker) {
    kind = FailureKind::startup;  // it has run none of this trial's code
  } else if (may_need_larger_share(worker, symptom)) {
    // After a fault, an MPS server takes no new client until all the old ones have exited.
    if (symptom == Symptom::gpu_error) dismiss_idle();
    if (allocator_.enlarged(worker.request, 1) != worker.request) kind = FailureKind::device;
  }
  // Waiting for a new worker would empty a whole stack, so only a lane that was kept alone does.
  const bool is_used = worker.attempts > 1 && !settings_.isolates_attempts && lane.most_lanes == 1;
  auto signatures = signatures_of(error);
  return {.kind = kind,
          .error = std::move(error),
          .output = lane.log.tail(),
          .may_be_leak = is_used && symptom != Symptom::found_by_check,
          .signatures = std::move(signatures),
          .lanes = suspects};
}

bool Pool::is_out_of_space(Symptom symptom) const {
  if (settings_.dir.empty()) return false;
  if (disk_->is_full(settings_.dir)) return true;
  if (symptom != Symptom::no_space) return false;
  // The error may be about another disk, such as /dev/shm. But a failed save may have removed its
  // file, leaving some room here, and a quota shows only by a write.
  if (!disk_->has_room(settings_.dir, 1U << 30U)) return true;
  const auto probe = settings_.dir / fmt::format("{}space", ExperimentDir::probe_prefix);
  bool has_space = true;
  try {
    disk_->write(probe, std::string(1U << 20U, 'x'));
  } catch (const SystemError& error) {
    has_space = !error.is_out_of_space();
  }
  disk_->remove(probe);
  return !has_space;
}

bool Pool::may_need_larger_share(const Worker& worker, Symptom symptom) const {
  return std::ranges::any_of(worker.placements, [&](const Placement& placement) {
    if (placement.gpus.empty()) return false;
    const GpuSharing sharing =
        settings_.capacity[placement.node].gpus[placement.gpus.front()].sharing;
    // Under MPS a neighbour's fault looks like the trial's own, until the trial runs alone.
    if (symptom == Symptom::gpu_error) return sharing == GpuSharing::mps;
    // It had the whole of an exclusive card, so only a larger card can help.
    return symptom == Symptom::gpu_out_of_memory &&
           (sharing != GpuSharing::exclusive || worker.request.gpu_bytes > 0);
  });
}

bool Pool::has_lost_node(const Worker& worker) const {
  return std::ranges::any_of(worker.placements, [this](const Placement& placement) {
    return allocator_.has_given_up(placement.node);
  });
}

bool Pool::can_spare_node_of(const Worker& worker) const {
  const std::size_t node = worker.placements.front().node;
  Allocator rest = allocator_;
  rest.give_up(node);
  return worker.placements.back().node == node && rest.slots_for(worker.request, 1) > 0;
}

// A node on which nothing starts always has room, so it would get every trial that is left.
void Pool::count_failed_start(std::size_t node, const std::string& error) {
  constexpr int most = 3;
  if (++failed_starts_[node] < most) return;
  give_up_node(node);
  warn(fmt::format("the node {} is given up, since its workers do not start: {}",
                   settings_.capacity[node].name, printable(error, 300)));
}

}  // namespace tune
