#include "tune/store/store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "tune/core/any_fact.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"

namespace tune {
namespace {

// A trainable may have done anything to its own folder, and that must not end the run. Only a lack
// of space is everyone's problem.
void try_in_trial_folder(const std::function<void()>& action) {
  try {
    action();
  } catch (const SystemError& error) {
    if (error.is_out_of_space()) throw;
  }
}

std::optional<Store::Defect> find_defect(Disk& disk, const std::filesystem::path& checkpoint,
                                         const std::stop_token& stop) try {
  const auto damage = find_damage(disk, checkpoint, stop);
  if (!damage) return std::nullopt;
  try_in_trial_folder([&] {
    if (!disk.look_up(checkpoint)) return;
    const std::string aside = checkpoint.string() + ".damaged";
    disk.remove(aside);
    disk.rename(checkpoint, aside);
  });
  return Store::Defect{.description = *damage};
} catch (const SystemError& error) {
  if (error.code() != EACCES) throw;
  return Store::Defect{.description = error.what(), .is_damage = false};
}

}  // namespace

Store::Store(Disk& disk, Loop& loop, ExperimentDir dir, Objective objective,
             std::vector<Observer*> observers)
    : disk_(&disk),
      loop_(&loop),
      dir_(std::move(dir)),
      state_(std::move(objective)),
      observers_(std::move(observers)) {
  std::vector<CheckpointName> dropped;
  const JournalEnd end =
      read_journal(disk, dir_.journal(), [&](const Fact& fact, double elapsed_s) {
        apply(fact, elapsed_s);
        if (const auto* drop = std::get_if<CheckpointDropped>(&fact))
          dropped.push_back({.trial = drop->trial, .id = drop->checkpoint});
      });
  journal_ = std::make_unique<JournalWriter>(disk, dir_.journal(), end);
  // A killed controller may have dropped a checkpoint in lines that are not yet on the disk.
  if (end.lines > 0) sync_now();
  std::ranges::sort(dropped);
  for (const TrialState& trial : state_.trials())
    try_in_trial_folder([&] { tidy(trial, dropped); });
  clock_offset_ = state_.elapsed_s() - loop.now();
  synced_at_ = loop.now();
}

double Store::elapsed_s() const { return std::round((loop_->now() + clock_offset_) * 1e6) / 1e6; }

void Store::record(const Fact& fact) {
  const double now = elapsed_s();
  apply(fact, now);
  journal_->append(fact, now);
  if (const auto* started = std::get_if<TrialStarted>(&fact)) {
    const bool may_have_changed = state_.trial(started->trial).first_config.has_value();
    if (started->attempt == 0 || may_have_changed) unwritten_params_.insert(started->trial);
  } else if (const auto* ended = std::get_if<TrialEnded>(&fact)) {
    if (state_.trial(ended->trial).first_config) unwritten_params_.insert(ended->trial);
  }
}

void Store::sync(Loop::Task then) {
  flush();
  journal_->check_in_place();
  synced_lines_ = journal_->lines();
  synced_at_ = loop_->now();
  in_background([disk = disk_, journal = dir_.journal()] { disk->sync(journal); },
                [this, dropped = std::exchange(to_delete_, {}), then = std::move(then)] {
                  journal_->check_in_place();
                  if (!dropped.empty()) {
                    in_background([disk = disk_, dropped] {
                      for (const auto& checkpoint : dropped) delete_checkpoint(*disk, checkpoint);
                    });
                  }
                  if (then) then();
                });
}

void Store::sync_now() {
  flush();
  journal_->check_in_place();
  disk_->sync(dir_.journal());
  synced_lines_ = journal_->lines();
}

void Store::tick() {
  // Half of the second that a power cut may cost; the rest is for the sync itself.
  constexpr double sync_interval_s = 0.5;
  journal_->check_in_place();
  const bool is_due = loop_->now() - synced_at_ >= sync_interval_s || !to_delete_.empty();
  if (is_due && journal_->lines() > synced_lines_) sync({});
  write_params();
}

void Store::close(Loop::Task then) {
  on_closed_ = std::move(then);
  sync({});
  write_params();
}

std::filesystem::path Store::staging(TrialId trial, std::int64_t attempt) const {
  journal_->check_in_place();
  return dir_.staging(trial, attempt, state_.trial(trial).iteration());
}

void Store::seal(TrialId trial, std::int64_t attempt, std::function<void(Sealed)> then) {
  const auto sealed = std::make_shared<Sealed>();
  in_background(
      [disk = disk_, dir = dir_, trial, sealed, staging = staging(trial, attempt),
       first = state_.trial(trial).next_checkpoint, stop = stop_.get_token()] {
        *sealed = seal_checkpoint(*disk, dir, trial, staging, first, stop);
      },
      [sealed, then = std::move(then)] { then(*sealed); });
}

void Store::discard_unsealed(TrialId trial, std::int64_t attempt) {
  in_background([disk = disk_, staging = staging(trial, attempt)] { disk->remove(staging); });
}

void Store::drop(CheckpointName name) {
  record(CheckpointDropped{.trial = name.trial, .checkpoint = name.id});
  to_delete_.push_back(dir_.checkpoint(name.trial, name.id));
}

void Store::verify(CheckpointName name, Verified then) {
  auto& waiting = verifying_[name];
  waiting.push_back(std::move(then));
  if (waiting.size() > 1) return;
  journal_->check_in_place();
  const auto defect = std::make_shared<std::optional<Defect>>();
  in_background([disk = disk_, folder = dir_.checkpoint(name.trial, name.id), defect,
                 stop = stop_.get_token()] { *defect = find_defect(*disk, folder, stop); },
                [this, name, defect] {
                  if (*defect && (*defect)->is_damage) drop(name);
                  const auto entry = verifying_.extract(name);
                  for (const Verified& each : entry.mapped()) each(*defect);
                });
}

void Store::write_error(TrialId trial, std::string_view text) {
  journal_->check_in_place();
  try_in_trial_folder([&] { disk_->open(dir_.error(trial))->append(text); });
}

void Store::apply(const Fact& fact, double elapsed_s) {
  state_.apply(fact, elapsed_s);
  for (Observer* observer : observers_) observer->observe(fact, state_);
}

// A checkpoint that the journal has never heard of stays: it may be the trainable's own folder, or
// all that is left of some work.
void Store::tidy(const TrialState& trial, const std::vector<CheckpointName>& dropped) {
  bool has_params = false;
  for (const Disk::Entry& entry : disk_->list(dir_.trial(trial.id))) {
    has_params |= entry.name == ExperimentDir::params_name && entry.bytes > 0;
    const auto id = ExperimentDir::checkpoint_named(entry.name);
    if (id && std::ranges::binary_search(dropped, CheckpointName{.trial = trial.id, .id = *id}))
      delete_checkpoint(*disk_, dir_.checkpoint(trial.id, *id));
    if (ExperimentDir::is_temporary(entry.name)) disk_->remove(dir_.trial(trial.id) / entry.name);
  }
  if ((trial.attempts > 0 && !has_params) || trial.first_config) unwritten_params_.insert(trial.id);
}

void Store::write_params() {
  constexpr std::size_t batch_size = 1000;
  if (is_writing_params_ || unwritten_params_.empty()) return;
  std::vector<std::pair<TrialId, std::string>> files;
  while (!unwritten_params_.empty() && files.size() < batch_size) {
    const TrialId trial = unwritten_params_.extract(unwritten_params_.begin()).value();
    files.emplace_back(trial, to_text(state_.trial(trial).config.json(), 2) + '\n');
  }
  is_writing_params_ = true;
  in_background(
      [disk = disk_, dir = dir_, files = std::move(files)] {
        for (const auto& file : files) {
          try_in_trial_folder([&] {
            disk->write(dir.trial(file.first) / ExperimentDir::params_name, file.second);
          });
        }
      },
      [this] {
        is_writing_params_ = false;
        if (on_closed_ || unwritten_params_.size() >= batch_size) write_params();
      });
}

void Store::in_background(Loop::Task work, Loop::Task then) {
  ++background_jobs_;
  loop_->in_background(std::move(work), [this, then = std::move(then)] {
    if (then) then();
    if (--background_jobs_ == 0 && on_closed_) std::exchange(on_closed_, {})();
  });
}

}  // namespace tune
