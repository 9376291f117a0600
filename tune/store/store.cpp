#include "tune/store/store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/store/checkpoint_files.hpp"

namespace tune {

Store::Store(Disk& disk, Loop& loop, ExperimentDir dir, Objective objective,
             std::vector<Observer*> observers)
    : disk_(&disk),
      loop_(&loop),
      dir_(std::move(dir)),
      state_(std::move(objective)),
      observers_(std::move(observers)) {
  const JournalEnd end = read_journal(
      disk, dir_.journal(), [this](const Fact& fact, double elapsed_s) { apply(fact, elapsed_s); });
  journal_ = std::make_unique<JournalWriter>(disk, dir_.journal(), end);
  if (end.lines > 0) tidy();
  clock_offset_ = state_.elapsed_s() - loop.now();
  synced_at_ = loop.now();
}

double Store::elapsed_s() const { return std::round((loop_->now() + clock_offset_) * 1e6) / 1e6; }

void Store::record(const Fact& fact) {
  const double now = elapsed_s();
  apply(fact, now);
  journal_->append(fact, now);
  const auto* started = std::get_if<TrialStarted>(&fact);
  if (started != nullptr && started->attempt == 0) unwritten_params_.push_back(started->trial);
}

void Store::sync(Loop::Task then) {
  flush();
  synced_lines_ = journal_->lines();
  synced_at_ = loop_->now();
  in_background([disk = disk_, journal = dir_.journal()] { disk->sync(journal); },
                [this, doomed = std::exchange(doomed_, {}), then = std::move(then)] {
                  if (!doomed.empty()) {
                    in_background([disk = disk_, doomed] {
                      for (const auto& checkpoint : doomed) disk->remove(checkpoint);
                    });
                  }
                  if (then) then();
                });
}

void Store::sync_now() {
  flush();
  disk_->sync(dir_.journal());
  synced_lines_ = journal_->lines();
  for (const auto& checkpoint : std::exchange(doomed_, {})) disk_->remove(checkpoint);
}

void Store::tick() {
  // Half of the second that a power cut may cost; the rest is for the sync itself.
  constexpr double sync_interval_s = 0.5;
  const bool is_due = loop_->now() - synced_at_ >= sync_interval_s || !doomed_.empty();
  if (is_due && journal_->lines() > synced_lines_) sync({});
  write_params();
}

void Store::close(Loop::Task then) {
  on_closed_ = std::move(then);
  write_params();
  sync({});
}

bool Store::has_unsealed(TrialId trial, std::int64_t attempt) const {
  return disk_->holds(dir_.trial(trial), dir_.staging(trial, attempt).filename().string());
}

void Store::seal(TrialId trial, std::int64_t attempt, std::function<void(CheckpointId)> then) {
  const auto id = std::make_shared<CheckpointId>(state_.trial(trial).next_checkpoint);
  in_background(
      [disk = disk_, dir = dir_, trial, attempt, id] {
        *id = seal_checkpoint(*disk, dir, trial, dir.staging(trial, attempt), *id);
      },
      [id, then = std::move(then)] { then(*id); });
}

void Store::discard_unsealed(TrialId trial, std::int64_t attempt) {
  in_background([disk = disk_, staging = dir_.staging(trial, attempt)] { disk->remove(staging); });
}

void Store::drop(TrialId trial, CheckpointId checkpoint) {
  record(CheckpointDropped{.trial = trial, .checkpoint = checkpoint});
  doomed_.push_back(dir_.checkpoint(trial, checkpoint));
}

void Store::verify(TrialId trial, CheckpointId checkpoint,
                   std::function<void(const std::optional<std::string>&)> then) {
  const auto damage = std::make_shared<std::optional<std::string>>();
  in_background(
      [disk = disk_, folder = dir_.checkpoint(trial, checkpoint), damage] {
        *damage = find_damage(*disk, folder);
        if (*damage && disk->holds(folder.parent_path(), folder.filename().string())) {
          const std::string aside = folder.string() + ".damaged";
          disk->remove(aside);
          disk->rename(folder, aside);
        }
      },
      [damage, then = std::move(then)] { then(*damage); });
}

void Store::write_error(TrialId trial, std::string_view text) {
  disk_->open(dir_.error(trial))->append(text);
}

void Store::apply(const Fact& fact, double elapsed_s) {
  state_.apply(fact, elapsed_s);
  for (Observer* observer : observers_) observer->observe(fact, state_);
}

void Store::tidy() {
  // A killed controller may have dropped a checkpoint in lines that are not yet on the disk.
  sync_now();
  for (const TrialState& trial : state_.trials()) {
    const auto contents = disk_->list(dir_.trial(trial.id));
    sweep_checkpoints(*disk_, dir_, trial, contents);
    const bool has_params = std::ranges::any_of(contents, [](const Disk::Entry& entry) {
      return entry.name == ExperimentDir::params_name && entry.bytes > 0;
    });
    if (trial.attempts > 0 && !has_params) unwritten_params_.push_back(trial.id);
  }
}

void Store::write_params() {
  constexpr std::size_t batch_size = 1000;
  if (is_writing_params_ || unwritten_params_.empty()) return;
  const auto batch_end = unwritten_params_.begin() + static_cast<std::ptrdiff_t>(std::min(
                                                         unwritten_params_.size(), batch_size));
  std::vector<std::pair<TrialId, std::string>> files;
  for (auto trial = unwritten_params_.begin(); trial != batch_end; ++trial) {
    files.emplace_back(*trial, to_text(state_.trial(*trial).config.json(), 2) + '\n');
  }
  unwritten_params_.erase(unwritten_params_.begin(), batch_end);
  is_writing_params_ = true;
  in_background(
      [disk = disk_, dir = dir_, files = std::move(files)] {
        for (const auto& [trial, text] : files) {
          disk->write(dir.trial(trial) / ExperimentDir::params_name, text);
        }
      },
      [this] {
        is_writing_params_ = false;
        if (on_closed_ || unwritten_params_.size() >= batch_size) write_params();
      });
}

void Store::in_background(Loop::Task work, Loop::Task then) {
  ++chores_;
  loop_->in_background(std::move(work), [this, then = std::move(then)] {
    if (then) then();
    if (--chores_ == 0 && on_closed_) std::exchange(on_closed_, {})();
  });
}

}  // namespace tune
