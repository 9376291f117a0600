#include "schedulers/auto.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "schedulers/auto_rung.hpp"
#include "schedulers/divergence.hpp"
#include "schedulers/remaining_budget.hpp"

namespace tune {
namespace {

// These were chosen on the tables that `tools/bench search` does not set aside.

// From this agreement on, a rung at which training doubles promotes one trial in 2^hardest_cut.
constexpr double full_agreement = 0.4;
constexpr double hardest_cut = 1.3;
// The end of the budget that goes to the best trials: so many full trainings, up to this share.
constexpr double closing_trainings = 2;
constexpr double longest_closing = 0.65;
// How many trials it then means to train to the end.
constexpr double finalists = 1.5;

Scheduler::Limit at_iteration(std::int64_t iteration) {
  return {.time_attr = "training_iteration", .t = static_cast<double>(iteration)};
}

std::uint64_t extended(std::uint64_t trace, const Rating& rating) {
  Random hash = Random(trace).split(std::bit_cast<std::uint64_t>(rating.violation));
  for (const double score : rating.scores) hash = hash.split(std::bit_cast<std::uint64_t>(score));
  return hash.bits();
}

class Auto final : public Scheduler {
 public:
  explicit Auto(Options& options)
      : max_t_(options.integer("max_t", at_least(1)).value_or(countless)),
        // The default stays out of the experiment's config, as `max_t` decides it.
        first_rung_(options.integer("grace_period", at_least(1))
                        .value_or(max_t_ == countless ? 1 : 1 + ((max_t_ - 1) / 100))) {
    if (first_rung_ > max_t_)
      options.fail("grace_period", fmt::format("{} is more than max_t, {}.", first_rung_, max_t_));
  }

  [[nodiscard]] Traits traits() const override {
    Traits traits{.stops_early = true,
                  .prefers_checkpoints = true,
                  .plans_budget = true,
                  .takes_tradeoffs = true};
    if (max_t_ != countless) traits.max_t = at_iteration(max_t_);
    return traits;
  }

  void prepare(Scale scale) override { scale_ = scale; }

  void on_trial_created(const TrialCreated& fact, const ExperimentState& /*state*/) override {
    going_.insert(fact.trial);
    are_all_tried_ = false;
  }
  void on_trial_reopened(const TrialReopened& fact, const ExperimentState& /*state*/) override {
    going_.insert(fact.trial);
  }
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& /*state*/) override {
    if (fact.decision == RetryDecision::give_up) going_.erase(fact.trial);
  }
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override {
    going_.erase(fact.trial);
    if (const TrialState& trial = state.trial(fact.trial); trial.is_complete())
      longest_complete_ = std::max(longest_complete_, trial.iteration());
  }
  void on_checkpoint_dropped(const CheckpointDropped& fact, const ExperimentState& state) override {
    const TrialState& trial = state.trial(fact.trial);
    if (!trial.is_passed_over_for_good()) return;
    if (AutoRung* rivals = rung_of(trial.id, trial.iteration())) rivals->release(trial.id);
  }
  void on_trials_woken(const TrialsWoken& fact, const ExperimentState& state) override {
    for (const TrialId trial : fact.trials) {
      going_.insert(trial);
      if (AutoRung* rivals = rung_of(trial, state.trial(trial).iteration())) rivals->promote(trial);
    }
  }

  // A trial arrives at a rung with its first score at or past it, or at its next by diverging.
  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const Progress& progress = state.trial(fact.trial).progress;
    const std::int64_t now = fact.result.iteration;
    const auto last = state.objective().rate(fact.result);
    if (!last) return;
    const auto diverged_after = divergence_.note(fact.trial, now, last->is_finite());
    const std::int64_t rung = diverged_after ? rung_after(*diverged_after) : rung_at(now);
    if (rung == 0 || (!last->is_finite() && !diverged_after)) return;
    // The last rating says most about those to come, but it is noisy.
    const Rating rating = interpolate(*last, progress.best_rating, 1.0 / 3);
    AutoRung& rivals = rungs_[rung];
    if (const AutoRung::Entry* old = rivals.find(fact.trial)) {
      if (old->iteration == now && !old->is_promoted) rivals.correct(fact.trial, rating);
      return;
    }
    AutoRung* lower = rung_of(fact.trial, now - 1);
    const AutoRung::Entry before = lower != nullptr ? *lower->find(fact.trial) : AutoRung::Entry();
    const AutoRung::Entry& entry =
        rivals.add(fact.trial, now, rating, extended(before.trace, *last));
    if (lower == nullptr) return;
    // Two trials that have not begun to learn are equal too, but may yet part.
    const bool is_moving = rating != before.rating && rating.is_finite();
    if (!entry.original || !is_moving) lower->follow_up(before, *last, now);
    if (before.original && is_moving && rivals.find(*before.original) != nullptr)
      lower->follow_up_twin(entry.original.has_value());
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    const AutoRung* rivals = rung_of(trial.id, trial.iteration());
    if (rivals == nullptr || rivals->find(trial.id)->is_promoted) return Continue{};
    if (!rivals->find(trial.id)->rating.is_finite()) return Stop{};
    return Pause{};
  }

  Decision decide_unsaved(const TrialState& trial, const ExperimentState& state) override {
    is_unsaved_ = true;
    const AutoRung* rivals = rung_of(trial.id, trial.iteration());
    // One that has started over was let past this rung before.
    if (rivals == nullptr || rivals->find(trial.id)->iteration < trial.result_count())
      return Continue{};
    if (!rivals->find(trial.id)->rating.is_finite()) return Stop{};
    const std::int64_t rung = rung_at(trial.iteration());
    const RemainingBudget left = allowance(state);
    // One that the budget would cut off could win with a model that it has never written.
    const bool is_only_hope = longest_complete_ == 0 && going_.size() == 1;
    if (left.may_idle && left.in_all < 0 && !is_only_hope) return Stop{};
    const bool goes_on = can_afford_all() ||
                         rivals->is_in_top(trial.id, share_at(rung, left.spent), skips_twins(rung));
    return goes_on ? Decision(Continue{}) : Stop{};
  }

  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const override {
    return at_iteration(rung_after(trial.iteration()));
  }

  bool hold(const TrialState& trial, const ExperimentState& state) override {
    if (trial.checkpoint_at(trial.iteration()) == nullptr ||
        !std::holds_alternative<Pause>(decide(trial, state)))
      return false;
    rung_of(trial.id, trial.iteration())->hold(trial.id);
    going_.erase(trial.id);
    return true;
  }

  [[nodiscard]] bool admits_new_trial(const ExperimentState& state) const override {
    const RemainingBudget left = allowance(state);
    return !left.may_idle || !is_closing(left);
  }

  // It waits for a free slot, so as to choose with all that is known by then.
  std::optional<Action> act(const ExperimentState& state, bool is_settled) override {
    if (std::ssize(going_) >= scale_.slots && !is_settled) return std::nullopt;
    const RemainingBudget left = allowance(state);
    std::optional<TrialId> chosen =
        is_closing(left) ? to_spend_the_rest(left, state) : to_promote(left);
    are_all_tried_ |= is_settled;
    if (!chosen && are_all_tried_) {
      // Without a budget it finishes only the finalists, unless they all diverge or fail.
      const bool goes_wide = std::isfinite(left.total) || (is_settled && longest_complete_ == 0);
      RemainingBudget rest = left;
      rest.may_idle = left.may_idle && is_closing(left);
      chosen = goes_wide ? to_spend_the_rest(rest, state) : to_finish(finalists, rest, state);
    }
    return chosen ? std::optional<Action>(Wake{{*chosen}}) : std::nullopt;
  }

 private:
  // Rungs lie a factor of 2 apart, and none just before the end.
  [[nodiscard]] std::int64_t rung_after(std::int64_t iteration) const {
    std::int64_t rung = first_rung_;
    while (rung <= iteration) rung *= 2;
    const bool is_near_end = static_cast<double>(rung) > 0.7 * static_cast<double>(max_t_);
    return is_near_end && rung > first_rung_ ? max_t_ : rung;
  }

  // The last rung up to that iteration, or 0.
  [[nodiscard]] std::int64_t rung_at(std::int64_t iteration) const {
    std::int64_t rung = 0;
    while (rung < max_t_ && rung_after(rung) <= iteration) rung = rung_after(rung);
    return rung;
  }

  // Where the trial last arrived, up to that iteration; or null.
  AutoRung* rung_of(TrialId trial, std::int64_t iteration) {
    for (auto& [rung, rivals] : rungs_ | std::views::reverse) {
      const AutoRung::Entry* entry = rivals.find(trial);
      if (entry != nullptr && entry->iteration <= iteration) return &rivals;
    }
    return nullptr;
  }

  // Trials may also be equal because a parameter acts only later, such as a decay of the learning
  // rate. So it takes many trials that differ, twins that have stayed equal from this rung on, and
  // new trials to train in their place.
  [[nodiscard]] bool skips_twins(std::int64_t rung) const {
    constexpr std::int64_t many = 30;
    const auto have_parted = [](const auto& entry) { return entry.second.lasting_twins() < 0; };
    return !are_all_tried_ && rungs_.begin()->second.originals() >= many &&
           rungs_.at(rung).lasting_twins() > 0 &&
           std::none_of(rungs_.find(rung), rungs_.end(), have_parted);
  }

  // The share of a rung's trials to promote. The better its order holds at the next rung, the
  // smaller. It is smaller early in the run too, since better trials are still to come.
  [[nodiscard]] double share_at(std::int64_t rung, double spent) const {
    double agreement = AutoRung::assumed_agreement;
    double growth = static_cast<double>(rung_after(rung)) / static_cast<double>(rung);
    if (const auto found = rungs_.find(rung); found != rungs_.end()) {
      agreement = found->second.agreement();
      growth = found->second.growth().value_or(growth);
    }
    const double severity = hardest_cut * std::clamp(agreement / full_agreement, 0.1, 1.0);
    return std::pow(std::pow(spent, 0.4) / growth, severity);
  }

  // The rung at which a running trial will be held. One that is being saved is there already.
  [[nodiscard]] std::int64_t destination_of(const TrialState& trial) const {
    const auto last = rungs_.find(rung_at(trial.iteration()));
    const AutoRung::Entry* entry = last != rungs_.end() ? last->second.find(trial.id) : nullptr;
    const bool is_there = entry != nullptr && !entry->is_promoted && !is_unsaved_;
    return is_there ? last->first : rung_after(trial.iteration());
  }

  // The lowest rung at which a running trial is still expected.
  [[nodiscard]] std::int64_t lowest_open_rung(const ExperimentState& state) const {
    std::int64_t lowest = countless;
    for (const TrialId id : going_) lowest = std::min(lowest, destination_of(state.trial(id)));
    return lowest;
  }

  [[nodiscard]] RemainingBudget allowance(const ExperimentState& state) const {
    double promised = 0;
    for (const TrialId id : going_) {
      const TrialState& trial = state.trial(id);
      auto next = std::min(destination_of(trial), scale_.last_iteration.value_or(countless));
      if (is_unsaved_ && trial.result_count() >= first_rung_) next = full_length().value_or(next);
      promised += static_cast<double>(std::max<std::int64_t>(next - trial.result_count(), 0));
    }
    RemainingBudget left(scale_, state, promised);
    // A long run also finishes its best trials at a half of its budget, a quarter and so on. One
    // that is interrupted then has a trained model.
    const double shortest = horizon(left) * static_cast<double>(5 + scale_.slots);
    while (std::isfinite(left.total) && left.total / 2 >= shortest && left.in_all > left.total / 2)
      left.halve();
    return left;
  }

  // The iterations of a full training, if a limit names them or a trial has shown them.
  [[nodiscard]] std::optional<std::int64_t> full_length() const {
    const bool is_shown = !rungs_.empty() && longest_complete_ >= rungs_.rbegin()->first;
    return is_shown ? longest_complete_ : scale_.last_iteration;
  }

  [[nodiscard]] bool can_afford_all() const {
    const auto length = full_length();
    return length && scale_.iteration_budget != countless &&
           scale_.trials <= scale_.iteration_budget / *length;
  }

  // How far it means to train the best trials.
  [[nodiscard]] double horizon(const RemainingBudget& left) const {
    const auto length = full_length();
    if (!length) return left.total / 4;
    // A function that ends by itself does so only if it is let go on after its last result.
    const auto end = static_cast<double>(*length + (length == scale_.last_iteration ? 0 : 1));
    return end <= left.total ? end : left.total * longest_closing;
  }

  [[nodiscard]] bool is_closing(const RemainingBudget& left) const {
    if (std::isinf(left.total)) return false;
    const double end = horizon(left);
    const double reserve = std::min(closing_trainings * end, longest_closing * left.total);
    // Under a time budget, one slot may need longer for a training than all need for the reserve.
    return left.in_all <= std::max(reserve, end) ||
           (left.for_one <= 1.25 * end && left.spent > 1 - longest_closing);
  }

  [[nodiscard]] std::optional<TrialId> to_promote(const RemainingBudget& left) const {
    for (const auto& [rung, rivals] : rungs_ | std::views::reverse) {
      const auto best = rivals.best_held(skips_twins(rung));
      if (best && rivals.has_place(share_at(rung, left.spent))) return best;
    }
    return std::nullopt;
  }

  // A trial that can still train to the end, and that ranks high enough at its rung to be one of
  // `count` that do. The lowest rung comes first, so that its trials meet those above.
  // Where waiting is free, a rung is judged only once all its trials are in. Otherwise the fastest
  // would take the budget that the best needs.
  [[nodiscard]] std::optional<TrialId> to_finish(double count, const RemainingBudget& left,
                                                 const ExperimentState& state) const {
    const std::int64_t open_rung = left.may_idle ? lowest_open_rung(state) : countless;
    const double end = horizon(left);
    const double last_rung =
        std::min(std::isinf(end) ? static_cast<double>(rungs_.rbegin()->first) + 1 : end,
                 static_cast<double>(max_t_));
    for (const auto& [rung, rivals] : rungs_) {
      if (rung >= open_rung) break;
      const auto best = rivals.best_held(skips_twins(rung));
      if (!best || end - static_cast<double>(rung) > left.for_one) continue;
      double places = static_cast<double>(rung) < end ? count : 1;
      for (auto above = rung_after(rung); static_cast<double>(above) < last_rung;
           above = rung_after(above))
        places /= share_at(above, 1);
      if (static_cast<double>(rivals.rank_of(*best, skips_twins(rung))) < places) return best;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<TrialId> to_spend_the_rest(const RemainingBudget& left,
                                                         const ExperimentState& state) const {
    for (int widening = 0; widening < 12; ++widening) {
      if (const auto trial = to_finish(finalists * std::pow(1.5, widening), left, state))
        return trial;
      // Running trials may need what is left.
      if (left.may_idle && !going_.empty()) return std::nullopt;
    }
    for (const auto& [rung, rivals] : rungs_ | std::views::reverse) {
      if (const auto best = rivals.best_held(skips_twins(rung))) return best;
    }
    return std::nullopt;
  }

  std::int64_t max_t_;
  std::int64_t first_rung_;
  Scale scale_;
  // By their rungs' iterations.
  std::map<std::int64_t, AutoRung> rungs_;
  // The trials that run or are about to.
  std::set<TrialId> going_;
  std::int64_t longest_complete_ = 0;
  // Whether the searcher has had no further trial, since it made the last.
  bool are_all_tried_ = false;
  Divergence divergence_;
  // Set once a trial could not be paused.
  bool is_unsaved_ = false;
};

}  // namespace

std::unique_ptr<Scheduler> make_auto_scheduler(Options& options, const Problem& /*problem*/) {
  return std::make_unique<Auto>(options);
}

}  // namespace tune
