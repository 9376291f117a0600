#include "tune/commands/run/open_experiment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "tune/config/changes.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/store/journal.hpp"
#include "tune/store/migration.hpp"
#include "tune/store/project.hpp"
#include "tune/store/sources.hpp"
#include "tune/store/utf8.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

// Whether an old journal has anything that a change of the config could invalidate.
struct Past {
  bool has_started_a_trial = false;
  bool has_ranked_a_result = false;
};

Past read_past(const ExperimentDir& dir, const Objective& objective) {
  const ExperimentState state = read_state(local_disk(), dir.journal(), objective);
  Past past;
  for (const TrialState& trial : state.trials()) {
    past.has_started_a_trial |= trial.attempts > 0;
    past.has_ranked_a_result |= trial.reported.scored || state.has_scored_summary(trial);
  }
  return past;
}

}  // namespace

OpenExperiment::OpenExperiment(const PreparedRun& run)
    : dir_(run.dir), description_(run.description), existing_ancestor_(dir_.root()) {
  if (!is_utf8(dir_.root().native())) {
    throw UsageError(
        fmt::format("{} is not UTF-8, so workers cannot be told of it. Choose another --dir.",
                    to_text(dir_.root().string())));
  }
  Disk& disk = local_disk();
  // Once before the lock, which makes a file, and again when no one else can be writing.
  find_description(disk, dir_);
  while (!fs::exists(existing_ancestor_)) existing_ancestor_ = existing_ancestor_.parent_path();
  lock_.emplace(dir_);
  found_ = find_description(disk, dir_);
  if (!found_) return;

  if (is_another_project(run.is_dir_given) &&
      read_past(dir_, found_->objective()).has_started_a_trial) {
    throw UsageError(fmt::format(
        "{} holds the experiment of another project, the one in {}. Give this one another --dir or "
        "name.{}",
        dir_.root().string(), printable(found_->base_dir.string(), 1000),
        run.is_dir_given ? "" : " If it is the same project, name that directory with --dir."));
  }
  const Json& before = found_->config;
  Changes changes = compare_configs(before, description_.config);
  const Past past = changes.breaking.empty() ? Past() : read_past(dir_, found_->objective());
  // A misspelt metric decided nothing, so it may be corrected.
  if (!changes.breaking.empty() && !past.has_ranked_a_result) {
    changes = compare_configs(before, description_.config, {"metric", "constraints"});
  }
  if (changes.breaking.empty()) {
    changes_ = std::move(changes.harmless);
    if (std::error_code gone; !fs::equivalent(found_->base_dir, description_.base_dir, gone)) {
      changes_.push_back(fmt::format("the config's folder: {} -> {}",
                                     printable(found_->base_dir.string(), 1000),
                                     printable(description_.base_dir.string(), 1000)));
    }
  } else if (past.has_started_a_trial) {
    throw UsageError(fmt::format(
        "{} holds another experiment. Its results would lose their meaning with:\n  {}\n"
        "To start a new experiment, give it another --dir or name, or delete that directory.",
        dir_.root().string(), fmt::join(changes.breaking, "\n  ")));
  } else {
    disk.open(dir_.journal())->truncate(0);
    disk.sync(dir_.journal());
  }
  migrate_directory(disk, dir_, *found_);
}

// Many projects name their files train.py and config.json, so the folder must match too. A project
// whose old folder no longer exists is taken to have moved.
bool OpenExperiment::is_another_project(bool is_dir_given) const {
  const Description& found = found_.value();
  std::error_code gone;
  if (fs::equivalent(found.base_dir, description_.base_dir, gone)) return false;
  if (!fs::is_directory(found.base_dir, gone)) {
    return !is_dir_given && found.source_crc && found.source_crc != description_.source_crc;
  }
  return !is_dir_given || project_checksum(found) != description_.source_crc;
}

std::string OpenExperiment::edited_code() const {
  if (!found_) return "";
  return fmt::to_string(fmt::join(edited_sources(found_->sources, description_.sources), ", "));
}

void OpenExperiment::describe() {
  if (found_ && local_disk().read_all(dir_.description()) == description_text(dir_, description_))
    return;
  has_described_ = true;
  write_description(local_disk(), dir_, description_);
  for (fs::path made = dir_.root(); made != existing_ancestor_; made = made.parent_path()) {
    local_disk().sync(made.parent_path());
  }
}

void OpenExperiment::adopt_pickled(const fs::path& incoming) {
  Disk& disk = local_disk();
  if (disk.look_up(dir_.pickled()))
    disk.rename(dir_.pickled(), old_pickled_.emplace(incoming.string() + ".old"));
  disk.rename(incoming, dir_.pickled());
  disk.sync(dir_.root());
}

void OpenExperiment::settle_pickled(bool has_started_a_trial) const {
  Disk& disk = local_disk();
  if (old_pickled_ && !has_started_a_trial) {
    disk.remove(dir_.pickled());
    disk.rename(*old_pickled_, dir_.pickled());
  }
  for (const Disk::Entry& entry : disk.list(dir_.root())) {
    if (entry.name.starts_with(ExperimentDir::incoming_prefix))
      disk.remove(dir_.root() / entry.name);
  }
}

void OpenExperiment::undo() const {
  if (found_) {
    if (old_pickled_) settle_pickled(false);
    if (has_described_) write_description(local_disk(), dir_, *found_);
    return;
  }
  for (const fs::path& path :
       {dir_.trials(), dir_.pickled(), dir_.events_mark(), dir_.description(), dir_.journal()}) {
    local_disk().remove(path);
  }
  std::error_code not_empty;
  for (fs::path made = dir_.root(); made != existing_ancestor_; made = made.parent_path()) {
    fs::remove(made, not_empty);
  }
}

}  // namespace tune
