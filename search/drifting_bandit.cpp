#include "search/drifting_bandit.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "search/gaussian_process.hpp"

namespace tune {
namespace {

using Arm = DriftingBandit::Arm;
using Round = DriftingBandit::Round;
using Input = GaussianProcess::Input;

constexpr std::size_t most_fitted = 80;
constexpr std::size_t most_pending = 100;
// In rounds: how far apart two rewards can still be compared.
constexpr double memory = 4;

// How many deviations each reward lies above those of about the same time. Gains shrink by orders
// of magnitude as training goes on, which would otherwise hide all that the arms do.
std::vector<double> among_contemporaries(const std::vector<Round>& rounds) {
  constexpr double farthest = 3;
  std::vector<double> scores;
  for (const Round& round : rounds) {
    double total = 0;
    double sum = 0;
    double squares = 0;
    for (const Round& other : rounds) {
      const double apart = std::abs(other.time - round.time) / memory;
      const double gap = other.reward - round.reward;
      if (apart >= 1 || !std::isfinite(gap * gap)) continue;
      total += 1 - apart;
      sum += (1 - apart) * gap;
      squares += (1 - apart) * gap * gap;
    }
    const double mean = sum / total;
    const double score = -mean / std::sqrt((squares / total) - (mean * mean));
    if (!std::isfinite(round.reward)) {
      scores.push_back(-farthest);
    } else {
      scores.push_back(std::isnan(score) ? 0 : std::clamp(score, -farthest, farthest));
    }
  }
  return scores;
}

// Thompson sampling, in which a reward counts the less the older it is.
double draw_option(const DriftingBandit& bandit, std::size_t coordinate,
                   const std::vector<double>& rewards, Random& random) {
  std::vector<double> pulls(bandit.options[coordinate], 1);
  std::vector<double> sums(pulls.size(), 0);
  for (std::size_t i = 0; i < rewards.size(); ++i) {
    const Round& round = bandit.rounds[i];
    if (round.arm[coordinate] < 0) continue;
    const auto option = static_cast<std::size_t>(round.arm[coordinate]);
    const double weight = std::exp(-std::abs(bandit.time - round.time) / (2 * memory));
    pulls[option] += weight;
    sums[option] += weight * rewards[i];
  }
  std::vector<double> draws;
  draws.reserve(pulls.size());
  for (std::size_t option = 0; option < pulls.size(); ++option) {
    draws.push_back((sums[option] / pulls[option]) + (random.normal() / std::sqrt(pulls[option])));
  }
  return static_cast<double>(std::ranges::max_element(draws) - draws.begin());
}

// The reward as a function of arm, context and time, with the pending arms as good as pulled.
class Model {
 public:
  Model(const DriftingBandit& bandit, const std::vector<double>& rewards)
      : bandit_(&bandit),
        contexts_(std::ranges::minmax(bandit.rounds, {}, &Round::context)),
        process_(fit(rewards)) {}

  [[nodiscard]] std::vector<double> upper_bounds(const std::vector<Arm>& arms) const {
    // The schedule of Bogunovic et al. (2016), with the constants of the PB2 paper.
    const double beta =
        0.2 + std::max(0.0, std::log(0.4 * static_cast<double>(bandit_->rounds.size())));
    std::vector<double> bounds;
    for (const auto& [mean, deviation] : process_.predict(inputs_now(arms)))
      bounds.push_back(mean + (std::sqrt(beta) * deviation));
    return bounds;
  }

 private:
  [[nodiscard]] Input input_for(Arm arm, double context, double time) const {
    const double place =
        (context - contexts_.min.context) / (contexts_.max.context - contexts_.min.context);
    arm.push_back(std::isnan(place) ? 0 : std::clamp(place, 0.0, 1.0));
    return {.x = std::move(arm), .time = time};
  }

  [[nodiscard]] std::vector<Input> inputs_now(std::span<const Arm> arms) const {
    std::vector<Input> inputs;
    for (const Arm& arm : arms) inputs.push_back(input_for(arm, bandit_->context, bandit_->time));
    return inputs;
  }

  [[nodiscard]] GaussianProcess fit(const std::vector<double>& rewards) const {
    std::vector<Input> inputs;
    inputs.reserve(bandit_->rounds.size());
    for (const Round& round : bandit_->rounds)
      inputs.push_back(input_for(round.arm, round.context, round.time));
    GaussianProcess::Kernel guess{.length_scales = std::vector(inputs.front().x.size(), 0.5),
                                  .time_scale = 4 * memory,
                                  .variance = 1,
                                  .noise = 0.2};
    guess.length_scales.back() = 1;
    const std::size_t fitted = std::min(inputs.size(), most_fitted);
    const auto kernel = GaussianProcess::fit(guess, 1, 15, std::span(inputs).last(fitted),
                                             std::span(rewards).last(fitted));

    const auto pending = inputs_now(
        std::span(bandit_->pending).first(std::min(bandit_->pending.size(), most_pending)));
    return GaussianProcess(kernel, inputs, rewards).expecting(pending);
  }

  const DriftingBandit* bandit_;
  std::ranges::minmax_result<Round> contexts_;
  GaussianProcess process_;
};

}  // namespace

Arm DriftingBandit::propose(Random random) const {
  const std::vector<double> rewards = among_contemporaries(rounds);
  Arm best;
  for (std::size_t i = 0; i < options.size(); ++i) {
    best.push_back(options[i] > 0 ? draw_option(*this, i, rewards, random) : random.uniform());
  }
  if (rounds.size() < 2 || std::ranges::count(options, 0) == 0) return best;

  // A search over the whole cube, and then ever closer around the best so far.
  const Model model(*this, rewards);
  for (const double radius : {0.0, 0.15, 0.05, 0.015}) {
    std::vector<Arm> arms(radius == 0 ? 128 : 32, best);
    for (Arm& arm : std::span(arms).subspan(1)) {
      for (std::size_t i = 0; i < options.size(); ++i) {
        if (options[i] > 0) continue;
        arm[i] = radius == 0 ? random.uniform()
                             : std::clamp(arm[i] + (radius * random.normal()), 0.0, 1.0);
      }
    }
    const std::vector<double> bounds = model.upper_bounds(arms);
    best = arms[static_cast<std::size_t>(std::ranges::max_element(bounds) - bounds.begin())];
  }
  return best;
}

}  // namespace tune
