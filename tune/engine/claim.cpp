#include "tune/engine/claim.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "tune/spec/changes.hpp"
#include "tune/store/journal.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

// Read again, an old config gains the defaults of options that were added since it was written.
Json brought_up_to_date(const Description& description, const Registry& registry) {
  try {
    return read_experiment(Spec(description.config), registry).resolved;
  } catch (const UsageError&) {
    return description.config;
  }
}

bool has_fact(const ExperimentDir& dir, const std::function<bool(const Fact&)>& is_sought) {
  bool is_found = false;
  read_journal(local_disk(), dir.journal(), [&](const Fact& fact, double /*elapsed_s*/) {
    is_found = is_found || is_sought(fact);
  });
  return is_found;
}

bool has_started_a_trial(const ExperimentDir& dir) {
  return has_fact(dir, [](const Fact& fact) { return std::holds_alternative<TrialStarted>(fact); });
}

bool has_ranked_a_result(const ExperimentDir& dir, const Objective& objective) {
  return has_fact(dir, [&](const Fact& fact) {
    const auto* reported = std::get_if<ResultReported>(&fact);
    return reported != nullptr && objective.score(reported->result);
  });
}

}  // namespace

Claim::Claim(ExperimentDir dir, const Experiment& experiment, const Registry& registry)
    : dir_(std::move(dir)),
      description_{.config = parse_json(to_text(experiment.resolved)),
                   .base_dir = experiment.base_dir},
      existing_ancestor_(dir_.root()) {
  if (!is_utf8(dir_.root())) {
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

  Json before = brought_up_to_date(*found_, registry);
  // A misspelt metric decided nothing, so it may be corrected.
  const Json& metric = description_.config.at("metric");
  if (before.at("metric") != metric && !has_ranked_a_result(dir_, found_->objective())) {
    before["metric"] = metric;
  }
  Changes changes = compare_configs(before, description_.config);
  if (changes.breaking.empty()) {
    changes_ = std::move(changes.harmless);
  } else if (has_started_a_trial(dir_)) {
    throw UsageError(fmt::format(
        "{} holds another experiment. Its results would lose their meaning with:\n  {}\n"
        "To start a new experiment, give it another --dir or name, or delete that directory.",
        dir_.root().string(), fmt::join(changes.breaking, "\n  ")));
  } else {
    disk.open(dir_.journal())->truncate(0);
    disk.sync(dir_.journal());
  }
}

void Claim::describe() {
  if (found_ && found_->config == description_.config &&
      found_->base_dir == description_.base_dir) {
    return;
  }
  has_described_ = true;
  write_description(local_disk(), dir_, description_);
  for (fs::path made = dir_.root(); made != existing_ancestor_; made = made.parent_path()) {
    local_disk().sync(made.parent_path());
  }
}

void Claim::undo() const {
  if (found_) {
    if (has_described_) write_description(local_disk(), dir_, *found_);
    return;
  }
  for (const fs::path& path :
       {dir_.trials(), dir_.events_mark(), dir_.description(), dir_.journal()}) {
    local_disk().remove(path);
  }
  std::error_code not_empty;
  for (fs::path made = dir_.root(); made != existing_ancestor_; made = made.parent_path()) {
    fs::remove(made, not_empty);
  }
}

}  // namespace tune
