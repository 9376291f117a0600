#include "tests/simulation/auditor.hpp"

#include <algorithm>

#include "tests/simulation/scenario.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/inheritance.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/rerun.hpp"
#include "tune/store/checkpoint_files.hpp"
#include "tune/store/journal_line.hpp"

namespace tune::simulation {

namespace {

void check_schedule(const Rerun& rerun, const std::vector<Stretch>& trained) {
  require(trained.size() <= rerun.schedule.size(),
          "a rerun has no more stretches than its schedule");
  std::int64_t due = 0;
  for (std::size_t index = 0; index < trained.size(); ++index) {
    const Rerun::Part& part = rerun.schedule[index];
    require(trained[index].config->json() == part.config.json() && trained[index].from >= due,
            "a rerun trains the configs of its schedule in order, and none too early");
    due += part.to - part.from;
  }
  require(trained.back().to <= rerun.limit.value_or(countless), "a rerun ends at its limit");
}

}  // namespace

Auditor::Auditor(SimulatedDisk& disk, const ExperimentDir& dir, const Experiment& experiment)
    : disk_(&disk),
      dir_(&dir),
      experiment_(&experiment),
      journal_(disk.find(dir.journal().native())),
      state_(experiment.problem.objective) {
  disk.on_remove([this](const auto& path) { check_removal(path); });
}

const ExperimentState& Auditor::state() {
  catch_up();
  return state_;
}

void Auditor::after_event(double now) {
  now_ = now;
  catch_up();
  for (const auto& [path, name] : live_) {
    require(disk_->find(path) || damaged_.contains(name), "a live checkpoint is on the disk");
  }
}

void Auditor::result_answered(TrialId trial, std::int64_t iteration) {
  const TrialState& reporter = state().trial(trial);
  const Result* last = reporter.progress.last.get();
  require(last != nullptr && last->iteration == iteration, "an answered result is in the journal");
  if (experiment_->driver.results) {
    require(reporter.config.get<double>("twice") == 2 * reporter.config.get<double>("x"),
            "a trial trains with the config that the driver has completed");
    require(is_stopped_at(last->metrics) || reporter.end_reason != EndReason::stopper,
            "only the driver's stopper ends a trial for that reason");
  }
  const auto stretches = lineage({.trial = &reporter, .result = last}, state_);
  if (reporter.rerun) check_schedule(*reporter.rerun, stretches);
  std::int64_t expected = first_seed(reporter, stretches.front().trial);
  for (const Stretch& stretch : stretches) {
    for (std::int64_t i = stretch.from; i < stretch.to; ++i)
      expected = next_state(expected, stretch.config->get<double>("x"));
  }
  require(last->metrics.at("state") == expected,
          "each iteration of a lineage is run once, in order, under its config");
}

void Auditor::save_answered(TrialId trial, std::int64_t iteration) {
  const TrialState& saved = state().trial(trial);
  require(saved.status == TrialStatus::terminated ||
              (!saved.checkpoints.empty() &&
               saved.checkpoints.back().progress.last->iteration == iteration),
          "an answered save is a checkpoint");
  if (!saved.checkpoints.empty()) {
    promised_bytes_ = std::max(promised_bytes_, committed_at_.at(trial));
  }
}

void Auditor::late_result_answered(TrialId trial, std::int64_t iteration) {
  const TrialState& stopped = state().trial(trial);
  require(stopped.iteration() == iteration - 1 && stopped.is_complete(),
          "a result past a limit is dropped, and its trial is complete");
}

void Auditor::check_seeds(const TrialState& trial, const protocol::Start& start) const {
  const Result next{.iteration = trial.iteration() + 1};
  const TrialId ancestor = lineage({.trial = &trial, .result = &next}, state_).front().trial;
  require(start.seed == first_seed(trial, ancestor),
          "a set-up has the seed of the trial whose weights these first were");
  require(start.loop_seed.has_value() == (start.reason == StartReason::cloned),
          "a clone, and only a clone, gets a new seed for its loop");
}

std::int64_t Auditor::first_seed(const TrialState& trial, TrialId ancestor) const {
  if (trial.rerun) ancestor = trial.rerun->seed_id(trial.rerun->schedule.front());
  return seed_for(experiment_->problem.seed, ancestor, 0);
}

void Auditor::check_worker(protocol::AttemptId attempt, bool is_used) const {
  require(!is_used || !fresh_retries_.contains({attempt.trial, attempt.number}),
          "a free retry runs on a new worker");
}

void Auditor::after_run(double now, bool cuts_power) {
  catch_up();
  if (cuts_power) {
    disk_->cut_power();
    const std::size_t kept = journal_->bytes.size();
    require(kept >= promised_bytes_, "a power cut loses no committed checkpoint");
    for (const Line& line : lines_) {
      require(line.end <= kept || line.written_at > now - 1, "a power cut loses at most a second");
    }
    state_ = ExperimentState(experiment_->problem.objective);
    lines_.clear();
    live_.clear();
    dropped_at_.clear();
    fresh_retries_.clear();
    catch_up();
    for (const auto& [path, name] : live_) {
      require(damaged_.contains(name) || !find_damage(*disk_, path),
              "a committed checkpoint is whole");
    }
  }
  // What a killed controller left unsynced is not promised until the next one has started.
  for (Line& line : lines_) line.written_at = 0;
  now_ = 0;
}

void Auditor::damage_a_checkpoint(Random& random) {
  if (live_.empty()) return;
  const auto& [path, name] =
      *std::next(live_.begin(), static_cast<long>(random.below(live_.size())));
  if (!damaged_.insert(name).second) return;
  SimulatedDisk::Node& file = *disk_->find(path + "/state");
  file.bytes[0] = static_cast<char>(file.bytes[0] ^ 1);
  file.synced_bytes = file.bytes;
}

void Auditor::at_end() {
  const CheckpointSettings& settings = experiment_->checkpoint;
  std::int64_t beyond_own = 0;
  std::int64_t pinned = 0;
  for (const TrialState& trial : state().trials()) {
    const bool is_terminated =
        trial.status == TrialStatus::terminated && !trial.has_provisional_end();
    require(!trial.is_at_limit, "no trial is left finishing");
    require(trial.has_ended(), "every trial ends");
    const std::int64_t own = is_terminated
                                 ? settings.num_to_keep.value_or(1)
                                 : std::max<std::int64_t>(settings.num_to_keep.value_or(1), 1);
    beyond_own += std::max<std::int64_t>(std::ssize(trial.checkpoints) - own, 0);
    if (!is_terminated && state_.restore_point(trial).donor) ++pinned;
    for (const Disk::Entry& entry : disk_->list(dir_->trial(trial.id))) {
      require(!entry.name.starts_with(ExperimentDir::staging_prefix) &&
                  !dropped_at_.contains(dir_->trial(trial.id) / entry.name),
              "nothing is left of a dropped or half-written checkpoint");
    }
  }
  // The best by all results, and by final ones.
  require(beyond_own <= (2 * settings.best_to_keep(state_.objective())) + pinned,
          "no more checkpoints are kept than asked for");
  require(std::ssize(state_.trials()) == experiment_->max_trials ||
              experiment_->is_out_of_iterations(state_) || experiment_->purpose == Purpose::confirm,
          "every trial is created");
}

void Auditor::catch_up() {
  const std::string_view bytes = journal_->bytes;
  std::size_t start = lines_.empty() ? 0 : lines_.back().end;
  require(bytes.size() >= start, "no whole line is cut from the journal");
  for (std::size_t end = 0; (end = bytes.find('\n', start)) != std::string_view::npos;
       start = end + 1) {
    try {
      const JournalLine line = decode_line(bytes.substr(start, end - start));
      std::optional<std::pair<TrialId, std::int64_t>> unchanged;
      if (const auto* committed = std::get_if<CheckpointCommitted>(&line.fact)) {
        live_[dir_->checkpoint(committed->trial, committed->checkpoint)] = {
            .trial = committed->trial, .id = committed->checkpoint};
        committed_at_[committed->trial] = end + 1;
        require(!state_.trial(committed->trial).progress.last->lacks_checkpoint,
                "a result is never paired with another's checkpoint");
      } else if (const auto* notation = std::get_if<NotationSeen>(&line.fact)) {
        require(state_.notation(notation->aspect) == nullptr, "a notation is journalled once");
      } else if (const auto* exploited = std::get_if<TrialExploited>(&line.fact)) {
        check_exploit(*exploited);
      } else if (const auto* started = std::get_if<TrialStarted>(&line.fact)) {
        const TrialState& trial = state_.trial(started->trial);
        if (trial.needs_new_worker) fresh_retries_.emplace(trial.id, started->attempt);
        if (state_.restore_point(trial).inheritance == trial.inheritance)
          unchanged = {trial.id, trial.result_count()};
      } else if (const auto* ended = std::get_if<TrialEnded>(&line.fact)) {
        check_end(*ended);
      } else if (const auto* warning = std::get_if<WarningRaised>(&line.fact)) {
        require(std::ranges::count(state_.warnings(), warning->topic, &WarningRaised::topic) == 0,
                "a topic is warned of once");
        require(warning->topic != "loop_starts_over", "a loop that is right is not warned of");
      } else if (const auto* dropped = std::get_if<CheckpointDropped>(&line.fact)) {
        check_drop(*dropped);
        const std::string path = dir_->checkpoint(dropped->trial, dropped->checkpoint);
        live_.erase(path);
        dropped_at_[path] = end + 1;
      }
      state_.apply(line.fact, line.elapsed_s);
      require(!unchanged || state_.trial(unchanged->first).result_count() == unchanged->second,
              "going back to a checkpoint hides no result");
    } catch (const Error& error) {
      require(false, error.what());
    }
    lines_.push_back({.end = end + 1, .written_at = now_});
  }
}

void Auditor::check_exploit(const TrialExploited& fact) {
  const Checkpoint* source = state_.find({.trial = fact.donor, .id = fact.checkpoint});
  const bool is_rerun = state_.trial(fact.trial).rerun != nullptr;
  require(source != nullptr && (fact.donor == fact.trial) == is_rerun,
          "a donor is another trial, with a checkpoint, but a rerun is its own");
  require(!state_.trial(fact.trial).progress.last->lacks_checkpoint,
          "an exploit waits for a result that has a checkpoint");
  if (is_rerun) return;
  const Objective& objective = state_.objective();
  const Rating donors = objective.rate(*source->progress.last).value();
  require(donors.is_finite() &&
              !objective.rate(*state_.trial(fact.trial).progress.last).value().dominates(donors),
          "a donor is no worse than its clone, and is not NaN");
}

void Auditor::check_end(const TrialEnded& fact) {
  const Result* last = state_.trial(fact.trial).progress.last.get();
  require(!fact.summary || fact.summary->at("state") == last->metrics.at("state"),
          "a summary is of the trial's last state");
  const auto& max_t = experiment_->problem.scheduler.max_t;
  const auto& rerun = state_.trial(fact.trial).rerun;
  const bool is_at_max_t =
      last != nullptr && (rerun ? last->iteration == rerun->limit
                                : max_t && last->number(max_t->time_attr) >= max_t->t);
  // The driver's stop_all ends a trial wherever it is.
  require(is_provisional(fact.reason) || fact.reason == EndReason::stopper ||
              is_at_max_t == (fact.reason == EndReason::max_t),
          "a trial at max_t is not taken for pruned");
}

void Auditor::check_drop(const CheckpointDropped& fact) {
  const TrialState& trial = state_.trial(fact.trial);
  if (damaged_.contains({.trial = fact.trial, .id = fact.checkpoint})) return;
  for (const TrialState& each : state_.trials()) {
    const bool is_finished = each.status == TrialStatus::terminated && !each.has_provisional_end();
    require(is_finished || state_.restore_point(each).checkpoint !=
                               CheckpointName{.trial = fact.trial, .id = fact.checkpoint},
            "an unfinished trial keeps its restore point");
  }
  // Under scope "last" nothing promises the best of all results, and the new results of an
  // extended trial, which is still ranked by its old summary, may displace that.
  const auto is_extended = [](const TrialState& each) { return each.summary && !each.has_ended(); };
  if (state_.objective().ranks_by_last() && std::ranges::any_of(state_.trials(), is_extended))
    return;
  const auto best = state_.best(Scope::checkpointed);
  if (!best || experiment_->checkpoint.keep_best == 0 || best->trial != &trial) return;
  require(best->checkpoint()->id != fact.checkpoint, "the best checkpoint is kept");
}

void Auditor::check_removal(const std::filesystem::path& path) {
  catch_up();
  require(!live_.contains(path), "a live checkpoint is not deleted");
  const auto dropped = dropped_at_.find(path);
  require(dropped == dropped_at_.end() || dropped->second <= journal_->synced_bytes.size(),
          "a checkpoint is deleted only once the journal that drops it is synced");
}

}  // namespace tune::simulation
