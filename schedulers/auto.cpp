#include "schedulers/auto.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "schedulers/allowance.hpp"
#include "schedulers/heat.hpp"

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
    Traits traits{.stops_early = true, .prefers_checkpoints = true, .plans_budget = true};
    if (max_t_ != countless) traits.max_t = at_iteration(max_t_);
    return traits;
  }

  void prepare(Scale scale) override { scale_ = scale; }

  void on_trial_created(const TrialCreated& fact, const ExperimentState& /*state*/) override {
    going_.insert(fact.trial);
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
  void on_trials_woken(const TrialsWoken& fact, const ExperimentState& state) override {
    for (const TrialId trial : fact.trials) {
      going_.insert(trial);
      if (Heat* heat = heat_of(trial, state.trial(trial).iteration())) heat->promote(trial);
    }
  }

  // A trial arrives at a rung with its first score at or past it.
  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const Progress& progress = state.trial(fact.trial).progress;
    const std::int64_t now = fact.result.iteration;
    if (progress.scored != progress.last ||
        rung_after(progress.scored_before ? progress.scored_before->iteration : 0) > now)
      return;
    // The last score says most about those to come, but it is noisy.
    const double last = state.objective().score(fact.result).value();
    const double score = std::isnan(last) ? last : std::lerp(last, progress.best_score, 1.0 / 3);
    Heat& heat = heats_[now];
    if (const Heat::Entry* old = heat.find(fact.trial)) {
      if (!old->is_promoted) heat.correct(fact.trial, score);
      return;
    }
    Heat* lower = heat_of(fact.trial, now - 1);
    const Heat::Entry before = lower != nullptr ? *lower->find(fact.trial) : Heat::Entry();
    const std::uint64_t trace =
        Random(before.trace).split(std::bit_cast<std::uint64_t>(last)).bits();
    const Heat::Entry& entry = heat.add(fact.trial, score, trace);
    if (lower == nullptr) return;
    // Two trials that have not begun to learn are equal too, but may yet part.
    const bool is_moving = score != before.score && !std::isnan(score);
    if (!entry.original || !is_moving) lower->follow_up(before.score, last, now);
    if (before.original && is_moving && heat.find(*before.original) != nullptr)
      lasting_twins_ += entry.original ? 1 : -1;
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    const Heat* heat = heat_of(trial.id, trial.iteration());
    if (heat == nullptr || heat->find(trial.id)->is_promoted) return Continue{};
    if (std::isnan(heat->find(trial.id)->score)) return Stop{};
    return Pause{};
  }

  Decision decide_unsaved(const TrialState& trial, const ExperimentState& state) override {
    const auto found = heats_.find(trial.iteration());
    // One that has started over was let past this rung before.
    if (found == heats_.end() || found->second.find(trial.id) == nullptr ||
        trial.iteration() < trial.result_count())
      return Continue{};
    const auto& [iteration, heat] = *found;
    const double share = share_at(iteration, allowance(state).spent);
    const bool goes_on =
        !std::isnan(heat.find(trial.id)->score) && heat.is_in_top(trial.id, share, skips_twins());
    return goes_on ? Decision(Continue{}) : Stop{};
  }

  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const override {
    return at_iteration(rung_after(trial.iteration()));
  }

  bool hold(const TrialState& trial, const ExperimentState& state) override {
    if (trial.checkpoint_at(trial.iteration()) == nullptr ||
        !std::holds_alternative<Pause>(decide(trial, state)))
      return false;
    heat_of(trial.id, trial.iteration())->hold(trial.id);
    going_.erase(trial.id);
    return true;
  }

  [[nodiscard]] bool admits_new_trial(const ExperimentState& state) const override {
    const Allowance left = allowance(state);
    return !left.is_by_iterations || !is_closing(left);
  }

  // It waits for a free slot, so as to choose with all that is known by then.
  std::optional<Action> act(const ExperimentState& state, bool is_settled) override {
    if (std::ssize(going_) >= scale_.slots && !is_settled) return std::nullopt;
    const Allowance left = allowance(state);
    std::optional<TrialId> chosen = is_closing(left) ? to_spend_the_rest(left) : to_promote(left);
    if (!chosen && is_settled) {
      // The finalists may all have diverged or failed.
      chosen = longest_complete_ > 0 ? to_finish(finalists, left) : to_spend_the_rest(left);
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

  // Where the trial last arrived, up to that iteration; or null.
  Heat* heat_of(TrialId trial, std::int64_t iteration) {
    for (auto next = heats_.upper_bound(iteration); next != heats_.begin();) {
      if ((--next)->second.find(trial) != nullptr) return &next->second;
    }
    return nullptr;
  }

  [[nodiscard]] bool skips_twins() const { return lasting_twins_ > 0; }

  // The share of a rung's trials to promote. The better its order holds at the next rung, the
  // smaller. It is smaller early in the run too, since better trials are still to come.
  [[nodiscard]] double share_at(std::int64_t iteration, double spent) const {
    const auto found = heats_.find(iteration);
    const bool is_known = found != heats_.end();
    const double agreement = is_known ? found->second.agreement() : Heat::assumed_agreement;
    const auto next =
        std::max(rung_after(iteration), is_known ? found->second.next_iteration() : 0);
    const double severity = hardest_cut * std::clamp(agreement / full_agreement, 0.1, 1.0);
    const double growth = static_cast<double>(next) / static_cast<double>(iteration);
    return std::pow(std::pow(spent, 0.4) / growth, severity);
  }

  [[nodiscard]] Allowance allowance(const ExperimentState& state) const {
    double promised = 0;
    for (const TrialId id : going_) {
      const TrialState& trial = state.trial(id);
      const auto next =
          std::min(rung_after(trial.iteration()), scale_.last_iteration.value_or(countless));
      promised += static_cast<double>(std::max<std::int64_t>(next - trial.result_count(), 0));
    }
    Allowance left(scale_, state, promised);
    // A long run also finishes its best trials at a half of its budget, a quarter and so on. One
    // that is interrupted then has a trained model.
    const double shortest = horizon(left) * static_cast<double>(5 + scale_.slots);
    while (std::isfinite(left.total) && left.total / 2 >= shortest && left.in_all > left.total / 2)
      left.halve();
    return left;
  }

  // The iterations of a full training, if a limit names them or a trial has shown them.
  [[nodiscard]] std::optional<std::int64_t> full_length() const {
    const bool is_shown = !heats_.empty() && longest_complete_ >= heats_.rbegin()->first;
    return is_shown && !scale_.last_iteration ? longest_complete_ : scale_.last_iteration;
  }

  // How far it means to train the best trials.
  [[nodiscard]] double horizon(const Allowance& left) const {
    const auto length = full_length();
    if (!length) return left.total / 4;
    const auto end = static_cast<double>(*length);
    return end <= left.total ? end : left.total * longest_closing;
  }

  [[nodiscard]] bool is_closing(const Allowance& left) const {
    if (std::isinf(left.total)) return false;
    const double end = horizon(left);
    const double reserve = std::min(closing_trainings * end, longest_closing * left.total);
    // Under a time budget, one slot may need longer for a training than all need for the reserve.
    return left.in_all <= std::max(reserve, end) ||
           (left.for_one <= 1.25 * end && left.spent > 1 - longest_closing);
  }

  [[nodiscard]] std::optional<TrialId> to_promote(const Allowance& left) const {
    for (const auto& [iteration, heat] : heats_ | std::views::reverse) {
      const auto best = heat.best_held(skips_twins());
      if (best && heat.has_place(share_at(iteration, left.spent))) return best;
    }
    return std::nullopt;
  }

  // A trial that can still train to the end, and that ranks high enough at its rung to be one of
  // `count` that do. The lowest rung comes first, so that its trials meet those above.
  [[nodiscard]] std::optional<TrialId> to_finish(double count, const Allowance& left) const {
    const double end = horizon(left);
    const double last_rung =
        std::isinf(end) ? static_cast<double>(heats_.rbegin()->first) + 1 : end;
    for (const auto& [iteration, heat] : heats_) {
      const auto best = heat.best_held(skips_twins());
      if (!best || end - static_cast<double>(iteration) > left.for_one) continue;
      double places = static_cast<double>(iteration) < end ? count : 1;
      for (auto rung = rung_after(iteration); static_cast<double>(rung) < last_rung;
           rung = rung_after(rung))
        places /= share_at(rung, 1);
      if (static_cast<double>(heat.rank_of(*best, skips_twins())) < places) return best;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<TrialId> to_spend_the_rest(const Allowance& left) const {
    for (int widening = 0; widening < 12; ++widening) {
      if (const auto trial = to_finish(finalists * std::pow(1.5, widening), left)) return trial;
      // Running trials may need what is left.
      if (left.is_by_iterations && !going_.empty()) return std::nullopt;
    }
    for (const auto& [iteration, heat] : heats_ | std::views::reverse) {
      if (const auto best = heat.best_held(skips_twins())) return best;
    }
    return std::nullopt;
  }

  std::int64_t max_t_;
  std::int64_t first_rung_;
  Scale scale_;
  // By their iterations.
  std::map<std::int64_t, Heat> heats_;
  // The trials that run or are about to.
  std::set<TrialId> going_;
  std::int64_t longest_complete_ = 0;
  // How many more twins have stayed equal at their next rung than have parted.
  std::int64_t lasting_twins_ = 0;
};

}  // namespace

std::unique_ptr<Scheduler> make_auto_scheduler(Options& options, const Problem& /*problem*/) {
  return std::make_unique<Auto>(options);
}

}  // namespace tune
