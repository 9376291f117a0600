#include "tune/views/snapshot.hpp"

#include "tune/store/description.hpp"
#include "tune/store/journal.hpp"
#include "tune/store/lock.hpp"

namespace tune {

Snapshot read_snapshot(const ExperimentDir& dir, Observer* observer) {
  const Description description = read_description(local_disk(), dir);
  Snapshot snapshot{.dir = dir,
                    .name = description.config.at("name").get<std::string>(),
                    .is_live = DirectoryLock::is_held(dir),
                    .state = ExperimentState(description.objective())};
  read_journal(local_disk(), dir.journal(), [&](const Fact& fact, double elapsed_s) {
    snapshot.state.apply(fact, elapsed_s);
    if (observer != nullptr) observer->observe(fact, snapshot.state);
  });
  return snapshot;
}

}  // namespace tune
