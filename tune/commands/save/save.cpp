#include "tune/commands/save/save.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "tune/commands/save/weight_files.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"
#include "tune/formats/onnx.hpp"
#include "tune/store/checkpoint_files.hpp"
#include "tune/store/description.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

// It lists what a save has written, so that the next may replace that and nothing else.
constexpr std::string_view marker_name = ".tune-saved.json";

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const Disk::Entry& entry : local_disk().list(folder)) names.push_back(entry.name);
  return names;
}

void check_destination(const fs::path& out) {
  if (fs::exists(out) && !fs::is_directory(out))
    throw UsageError(fmt::format("{} is a file. Give a folder to save to.", out.string()));
  const Json ours = fs::exists(out / marker_name)
                        ? Json::parse(read_file(out / marker_name), nullptr, false)
                        : Json();
  for (const std::string& name : names_in(out)) {
    const bool is_left_by_kill = name.starts_with(ExperimentDir::staging_prefix);
    if (name == marker_name || is_left_by_kill || std::count(ours.begin(), ours.end(), name) > 0)
      continue;
    throw UsageError(fmt::format("{} holds \"{}\", which tune did not save. Give a new folder.",
                                 out.string(), printable(name)));
  }
}

// What a trainable that has no checkpoint has written to `trial.dir`, if that is of this result.
std::vector<fs::path> own_files_of(const Moment& moment, const Snapshot& snapshot) {
  const TrialState& trial = *moment.trial;
  const auto& warnings = snapshot.state.warnings();
  const bool has_ended_by_itself =
      trial.end_reason == EndReason::finished || trial.summary ||
      (trial.rerun && std::ranges::count(warnings, overrun_topic, &WarningRaised::topic) == 0);
  if (!trial.is_complete() || !has_ended_by_itself || trial.next_checkpoint.value > 0 ||
      (moment.result->iteration < trial.iteration() && moment.result != trial.summary.get()))
    return {};
  std::vector<fs::path> files;
  const ExperimentDir& dir = snapshot.dir;
  for (const std::string& name : names_in(dir.trial(trial.id))) {
    if (!ExperimentDir::is_ours_in_trial(name)) files.push_back(dir.trial(trial.id) / name);
  }
  return files;
}

// The files and folders that hold the result's state.
std::vector<fs::path> find_state(const Moment& moment, const Snapshot& snapshot) {
  const TrialState& trial = *moment.trial;
  if (const auto flaw = find_bad_retraining(trial, snapshot.state)) throw Error(*flaw);
  std::vector<fs::path> files;
  if (const auto checkpoint = checkpoint_on_disk(moment, snapshot.dir)) {
    if (const auto damage = find_damage(local_disk(), *checkpoint))
      throw Error(fmt::format("{} is damaged: {}.", checkpoint->string(), *damage));
    for (const std::string& name : names_in(*checkpoint)) files.push_back(*checkpoint / name);
    return files;
  }
  files = own_files_of(moment, snapshot);
  if (!files.empty()) return files;
  std::string cure =
      "Make the trainable track its state, or write its model to trial.dir at its end.";
  if (moment.result->lacks_checkpoint) {
    cure =
        "The trainable passed none there. Make it save at every result, or retrain with a "
        "stop.training_iteration at which it does.";
  } else if (!trial.rerun) {
    cure = fmt::format(
        "If the trainable tracks its state, or writes its model to trial.dir at its "
        "end, this makes one: tune retrain {} {}{} --to OUT",
        printable(shell_word(snapshot.dir.root()), 1000), trial.id,
        has_front(snapshot.state) ? fmt::format(" --iteration {}", moment.result->iteration) : "");
  }
  throw Error(fmt::format("trial {} has no checkpoint of its result at iteration {}. {}", trial.id,
                          moment.result->iteration, cure));
}

// Links are followed, since the copy is to stand alone. fs::copy would make a read-only folder
// before it fills it.
void copy_into(const fs::path& from, const fs::path& folder) {
  const fs::path target = folder / from.filename();
  if (!fs::is_directory(from)) {
    fs::copy_file(from, target);
    return;
  }
  fs::create_directory(target);
  for (const auto& entry : fs::directory_iterator(from)) copy_into(entry, target);
}

void write_json(const fs::path& file, const Json& value) {
  write_file(file, to_text(value, 2) + '\n');
}

}  // namespace

SavedFolder save_result(const Moment& moment, const Snapshot& snapshot, const fs::path& out,
                        const fs::path& installation) {
  const fs::path folder = ExperimentDir(out).root();
  check_destination(folder);
  const std::vector<fs::path> state = find_state(moment, snapshot);
  Disk& disk = local_disk();
  // Inside the folder, which may be the working directory or a mount point.
  const fs::path draft = folder / fmt::format("{}{}", ExperimentDir::staging_prefix, ::getpid());
  const bool is_new = !fs::exists(folder);
  SavedFolder saved;
  try {
    // The policy of a format 1 checkpoint needs config.json beside it.
    const fs::path checkpoint = draft / "checkpoint";
    fs::create_directories(checkpoint);
    for (const fs::path& path : state) copy_into(path, checkpoint);
    write_json(draft / "config.json", moment.config().json());
    write_json(draft / "metrics.json", moment.result->metrics);
    if (const auto stretches = lineage(moment, snapshot.state); stretches.size() > 1)
      write_json(draft / "schedule.json", schedule_as_json(stretches));
    saved.warnings =
        write_weight_files(checkpoint, draft, read_description(disk, snapshot.dir), installation);
    if (PolicyNetwork::is_in(checkpoint))
      write_file(draft / "policy.onnx", to_onnx(PolicyNetwork::read(checkpoint)));
  } catch (...) {
    disk.remove(is_new ? folder : draft);
    throw;
  }
  for (const std::string& name : names_in(folder)) {
    if (name != draft.filename()) disk.remove(folder / name);
  }
  saved.names = names_in(draft);
  write_json(folder / marker_name, saved.names);
  for (const std::string& name : saved.names) disk.rename(draft / name, folder / name);
  disk.remove(draft);
  return saved;
}

}  // namespace tune
