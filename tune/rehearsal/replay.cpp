#include "tune/rehearsal/replay.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/rehearsal/soloist.hpp"

namespace tune {

Replayed replay(const Experiment& experiment, const Capacity& capacity,
                const std::vector<Stretch>& stretches, const std::filesystem::path& folder,
                const std::function<void(const Stretch&, const Result&)>& on_stretch) {
  Soloist soloist(experiment, capacity);
  Disk& disk = local_disk();
  disk.remove(folder);
  const auto checkpoint = folder / "checkpoint";
  const auto next_checkpoint = folder / ".saving";

  Replayed replayed;
  for (const Stretch& stretch : stretches) {
    Stint stint = first_stint(experiment, stretch.trial, *stretch.config, folder);
    if (stretch.from > 0) begin_as_clone(stint, experiment, checkpoint, stretch.from);
    stint.last_iteration = stint.save_at = stretch.to;
    stint.save_to = next_checkpoint;
    Performance performance = soloist.run(std::move(stint));
    if (std::ssize(performance.results) < stretch.to - stretch.from) {
      throw Error(
          fmt::format("the trainable ended before iteration {} of trial {}, which it had reached "
                      "in the experiment.",
                      stretch.to, stretch.trial));
    }
    replayed.result = std::move(performance.results.back());
    if (performance.can_save) {
      disk.remove(checkpoint);
      disk.rename(next_checkpoint, checkpoint);
      replayed.checkpoint = checkpoint;
    }
    on_stretch(stretch, replayed.result);
  }
  soloist.dismiss();
  return replayed;
}

}  // namespace tune
