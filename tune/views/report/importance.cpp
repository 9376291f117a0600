#include "tune/views/report/importance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "tune/core/random.hpp"

namespace tune {
namespace {

// Each score's rank, scaled from 0 for the lowest to 1 for the highest. Equal scores get the same
// rank.
std::vector<double> ranks_of(const std::vector<double>& scores) {
  std::vector<double> sorted = scores;
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  ranks.reserve(scores.size());
  for (const double score : scores) {
    const auto equals = std::ranges::equal_range(sorted, score);
    const auto twice = (2 * (equals.begin() - sorted.begin())) + std::ssize(equals);
    ranks.push_back(static_cast<double>(twice) / static_cast<double>(2 * scores.size()));
  }
  return ranks;
}

using Rows = std::span<std::size_t>;

// An extremely randomised regression tree (Geurts et al. 2006).
class Tree {
 public:
  Tree(const std::vector<Feature>& features, const std::vector<double>& targets, Rows rows,
       Random& random)
      : features_(&features), targets_(&targets) {
    grow(rows, random);
  }

  // For `row`, but with one feature taken from another row.
  [[nodiscard]] double predict(std::size_t row, std::size_t swapped, std::size_t other) const {
    const Branch* branch = branches_.data();
    while (branch->left != 0) {
      const bool is_left = goes_left(*branch, branch->feature == swapped ? other : row);
      branch = &branches_[is_left ? branch->left : branch->right];
    }
    return branch->mean;
  }

 private:
  struct Branch {
    double mean = 0;
    std::size_t feature = 0;
    double threshold = 0;
    // 0 in a leaf.
    std::size_t left = 0;
    std::size_t right = 0;
  };

  [[nodiscard]] bool goes_left(const Branch& branch, std::size_t row) const {
    const Feature& feature = (*features_)[branch.feature];
    return feature.is_category ? feature.values[row] == branch.threshold
                               : feature.values[row] <= branch.threshold;
  }

  // The squared error that the split saves.
  [[nodiscard]] double gain_of(const Branch& branch, Rows rows) const {
    double count = 0;
    double excess = 0;
    for (const std::size_t row : rows) {
      if (!goes_left(branch, row)) continue;
      ++count;
      excess += (*targets_)[row] - branch.mean;
    }
    const double others = static_cast<double>(rows.size()) - count;
    return std::min(count, others) < 2 ? 0 : excess * excess * ((1 / count) + (1 / others));
  }

  std::size_t grow(Rows rows, Random& random) {
    Branch best;
    for (const std::size_t row : rows)
      best.mean += (*targets_)[row] / static_cast<double>(rows.size());
    double most = 1e-12;
    bool is_split = false;
    for (std::size_t draw = 0; draw < 3 * features_->size(); ++draw) {
      Branch branch{.mean = best.mean, .feature = draw % features_->size()};
      branch.threshold = (*features_)[branch.feature].values[rows[random.below(rows.size())]];
      if (const double gain = gain_of(branch, rows); gain > most) {
        most = gain;
        best = branch;
        is_split = true;
      }
    }
    const std::size_t own = branches_.size();
    branches_.push_back(best);
    if (!is_split) return own;
    const auto right =
        std::ranges::partition(rows, [&](std::size_t row) { return goes_left(best, row); });
    best.left = grow(rows.first(rows.size() - right.size()), random);
    best.right = grow(rows.last(right.size()), random);
    branches_[own] = best;
    return own;
  }

  const std::vector<Feature>* features_;
  const std::vector<double>* targets_;
  std::vector<Branch> branches_;
};

}  // namespace

std::vector<double> importances(const std::vector<Feature>& features,
                                const std::vector<double>& scores) {
  constexpr int trees = 100;
  constexpr std::size_t most_rows = 1500;
  std::vector<double> losses(features.size());
  const std::vector<double> targets = ranks_of(scores);
  double variance = 0;
  for (const double rank : targets)
    variance += std::pow(rank - 0.5, 2) / static_cast<double>(targets.size());
  if (variance == 0 || features.empty()) return losses;

  Random random(0);
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  const Rows used = Rows(order).first(std::min(order.size(), most_rows));
  const Rows unseen = used.last((used.size() + 2) / 3);
  for (int i = 0; i < trees; ++i) {
    for (std::size_t at = 0; at < used.size(); ++at)
      std::swap(order[at], order[at + random.below(order.size() - at)]);
    const Tree tree(features, targets, used.first(used.size() - unseen.size()), random);
    for (const std::size_t row : unseen) {
      const double error = std::pow(tree.predict(row, 0, row) - targets[row], 2);
      for (std::size_t feature = 0; feature < features.size(); ++feature) {
        losses[feature] +=
            std::pow(tree.predict(row, feature, random.below(order.size())) - targets[row], 2) -
            error;
      }
    }
  }
  // Shuffling the only feature that matters costs twice the variance.
  for (double& loss : losses)
    loss = std::max(loss, 0.0) / (2 * variance * trees * static_cast<double>(unseen.size()));
  return losses;
}

}  // namespace tune
