#include "tune/commands/save/save.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "tune/commands/save/weight_files.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/lineage.hpp"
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

fs::path find_checkpoint(const Moment& moment, const ExperimentDir& dir) {
  const auto checkpoint = checkpoint_on_disk(moment, dir);
  if (!checkpoint) {
    throw Error(fmt::format(
        "trial {0} has no checkpoint of its result at iteration {1}. If the trainable saves its "
        "state, this makes one: tune retrain {2} {0} --to OUT",
        moment.trial->id, moment.result->iteration, printable(shell_word(dir.root()), 1000)));
  }
  if (const auto damage = find_damage(local_disk(), *checkpoint))
    throw Error(fmt::format("{} is damaged: {}.", checkpoint->string(), *damage));
  return *checkpoint;
}

// Links are followed, since the copy is to stand alone. fs::copy would make a read-only folder
// before it fills it.
void copy_tree(const fs::path& from, const fs::path& to) {
  fs::create_directories(to);
  for (const auto& entry : fs::directory_iterator(from)) {
    const fs::path target = to / entry.path().filename();
    if (entry.is_directory()) {
      copy_tree(entry, target);
    } else {
      fs::copy_file(entry, target);
    }
  }
}

void write_json(const fs::path& file, const Json& value) {
  write_file(file, to_text(value, 2) + '\n');
}

}  // namespace

SavedFolder save_result(const Moment& moment, const Snapshot& snapshot, const fs::path& out,
                        const fs::path& installation) {
  const fs::path folder = ExperimentDir(out).root();
  check_destination(folder);
  const fs::path checkpoint = find_checkpoint(moment, snapshot.dir);
  Disk& disk = local_disk();
  // Inside the folder, which may be the working directory or a mount point.
  const fs::path draft = folder / fmt::format("{}{}", ExperimentDir::staging_prefix, ::getpid());
  const bool is_new = !fs::exists(folder);
  SavedFolder saved;
  try {
    copy_tree(checkpoint, draft / "checkpoint");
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
