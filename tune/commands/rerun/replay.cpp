#include "tune/commands/rerun/replay.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/execution/local/cpus.hpp"
#include "tune/store/checkpoint_files.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view marker_name = ".tune-replay";

// The trainable may keep a folder of this name in `trial.dir`, as for a replay buffer.
void check_is_replay(Disk& disk, const fs::path& folder) {
  if (disk.list(folder).empty() || disk.holds(folder, marker_name) ||
      disk.holds(folder / "checkpoint", manifest_name))
    return;
  throw UsageError(fmt::format(
      "{} holds files that may be the trainable's own, and a replay would replace them. Move that "
      "folder first.",
      folder.string()));
}

Moment final_moment(const RunResult& run, const Rerun& rerun) {
  if (run.outcome.ending != Ending::completed) throw Error(run.outcome.error);
  const TrialState& trial = run.state.trials().front();
  const ExperimentDir dir(run.dir);
  if (trial.status == TrialStatus::error) {
    throw Error(
        fmt::format("the replay failed: {}\nSee {}", trial.error, dir.error(trial.id).string()));
  }
  if (trial.iteration() < rerun.length()) {
    throw Error(
        fmt::format("the trainable ended after {} of the {} iterations that it had in the "
                    "experiment.",
                    trial.iteration(), rerun.length()));
  }
  const auto& result = rerun.is_to_end && trial.summary ? trial.summary : trial.reported.last;
  return {.trial = &trial, .result = result.get()};
}

}  // namespace

std::optional<Replayed> replay(const RerunRequest& request, const Source& source,
                               const Moment& moment) {
  const Rerun rerun = source.rerun(moment);
  Json settings = source.settings("replay");
  settings["tensorboard"] = false;
  Spec spec = source.edited(std::move(settings), false);
  spec.set({"rerun"}, rerun.json());
  RunOptions options = request.options;
  options.cpus = options.cpus.value_or(usable_cpus());

  Disk& disk = local_disk();
  const fs::path folder = source.snapshot().dir.replay(moment.trial->id);
  const ExperimentDir draft(folder.string() + ".unfinished");
  check_is_replay(disk, folder);
  disk.remove(draft.root());
  const RunResult run = source.run(spec, draft.root(), options);
  if (run.outcome.ending == Ending::interrupted) return std::nullopt;

  const Moment end = final_moment(run, rerun);
  const TrialId id = end.trial->id;
  Replayed replayed{.result = *end.result};
  if (const auto saved = checkpoint_on_disk(end, draft)) {
    disk.remove(draft.trial(id) / "checkpoint");
    disk.rename(*saved, draft.trial(id) / "checkpoint");
    replayed.checkpoint = folder / "checkpoint";
  }
  for (const Checkpoint& each : end.trial->checkpoints) disk.remove(draft.checkpoint(id, each.id));
  disk.write(draft.trial(id) / marker_name, "");
  disk.remove(folder);
  disk.rename(draft.trial(id), folder);
  disk.remove(draft.root());
  return replayed;
}

}  // namespace tune
