#include "tune/views/snapshot.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include "tune/core/any_fact.hpp"
#include "tune/store/description.hpp"
#include "tune/store/lock.hpp"
#include "tune/store/migration.hpp"

namespace tune {
namespace {

// Test the lock first: if it is free, the journal that is read afterwards is complete.
void read_new_facts(Snapshot& snapshot, Observer* observer) {
  snapshot.is_live = DirectoryLock::is_held(snapshot.dir);
  const auto take = [&](const Fact& fact, double elapsed_s) {
    snapshot.state.apply(fact, elapsed_s);
    if (observer != nullptr) observer->observe(fact, snapshot.state);
  };
  snapshot.end = read_journal(local_disk(), snapshot.dir.journal(), take, snapshot.end,
                              snapshot.is_live ? JournalUse::live : JournalUse::at_rest);
}

}  // namespace

void Snapshot::await_more(Observer& observer) {
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  read_new_facts(*this, &observer);
}

Snapshot read_snapshot(const ExperimentDir& dir, Observer* observer,
                       const std::optional<Goal>& goal) {
  const Description description = read_description(local_disk(), dir);
  Objective objective = description.objective();
  if (goal) {
    objective.metric = goal->metric;
    objective.maximise = goal->maximise;
    objective.further_goals.clear();
  }
  Snapshot snapshot{
      .dir = dir, .config = description.config, .state = ExperimentState(std::move(objective))};
  read_new_facts(snapshot, observer);
  for (const Fact& fact : missing_facts(description, snapshot.state)) {
    snapshot.state.apply(fact, snapshot.state.elapsed_s());
    if (observer != nullptr) observer->observe(fact, snapshot.state);
  }
  return snapshot;
}

}  // namespace tune
