#include "tune/commands/replay/replay.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/commands/solo/solo_runner.hpp"
#include "tune/store/checkpoint_files.hpp"

namespace tune {
namespace {

constexpr std::string_view marker_name = ".tune-replay";

// The trainable may keep a folder of this name in `trial.dir`, as for a replay buffer.
void check_is_replay(Disk& disk, const std::filesystem::path& folder) {
  if (disk.list(folder).empty() || disk.holds(folder, marker_name) ||
      disk.holds(folder / "checkpoint", manifest_name))
    return;
  throw UsageError(fmt::format(
      "{} holds files that may be the trainable's own, and a replay would replace them. Move that "
      "folder first.",
      folder.string()));
}

}  // namespace

Replayed replay(const Experiment& experiment, const Capacity& capacity,
                const std::vector<Stretch>& stretches, bool is_to_summary,
                const std::filesystem::path& folder,
                const std::function<void(const Stretch&, const Result&)>& on_stretch) {
  SoloRunner worker(experiment, capacity);
  Disk& disk = local_disk();
  check_is_replay(disk, folder);
  // An earlier replay stays until this one is whole.
  const std::filesystem::path draft = folder.string() + ".unfinished";
  disk.remove(draft);
  disk.write(draft / marker_name, "");
  const auto checkpoint = draft / "checkpoint";
  const auto next_checkpoint = draft / ".saving";

  Replayed replayed;
  for (const Stretch& stretch : stretches) {
    Segment segment = first_segment(experiment, stretch.trial, *stretch.config, draft);
    if (stretch.from > 0)
      begin_as_clone(segment, experiment, stretches.front().trial, checkpoint, stretch.from);
    segment.last_iteration = segment.save_at = stretch.to;
    segment.save_to = next_checkpoint;
    segment.lets_finish = is_to_summary && &stretch == &stretches.back();
    const bool wants_summary = segment.lets_finish;
    Trace trace = worker.run(std::move(segment));
    if (std::ssize(trace.results) < stretch.to - stretch.from) {
      throw Error(
          fmt::format("the trainable ended before iteration {} of trial {}, which it had reached "
                      "in the experiment.",
                      stretch.to, stretch.trial));
    }
    replayed.result = std::move(trace.results.back());
    if (wants_summary) replayed.result.metrics = trace.summary.value_or(Json::object());
    // An earlier stretch's checkpoint must not pass for this result's.
    disk.remove(checkpoint);
    replayed.checkpoint.clear();
    if (trace.saved_at == stretch.to) {
      disk.rename(next_checkpoint, checkpoint);
      replayed.checkpoint = folder / checkpoint.filename();
    }
    if (replayed.checkpoint.empty() && &stretch != &stretches.back()) {
      throw Error(
          fmt::format("the trainable had no checkpoint at iteration {} of trial {}, as it had in "
                      "the experiment.",
                      stretch.to, stretch.trial));
    }
    on_stretch(stretch, replayed.result);
  }
  worker.dismiss();
  if (!replayed.checkpoint.empty()) write_manifest(disk, checkpoint);
  disk.remove(folder);
  disk.rename(draft, folder);
  return replayed;
}

}  // namespace tune
