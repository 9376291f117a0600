#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "tune/core/json.hpp"
#include "tune/formats/policy_network.hpp"

namespace tune::rl {

/// RLlib's MeanStdFilter: standardises each number of an observation by its running mean and
/// deviation, and clips it.
class ObservationFilter {
 public:
  /// Counts an observation towards the statistics (Welford 1962).
  void learn(std::span<const float> observation) {
    mean_.resize(observation.size());
    squares_.resize(observation.size());
    ++count_;
    for (std::size_t i = 0; i < observation.size(); ++i) {
      const double step = observation[i] - mean_[i];
      mean_[i] += step / count_;
      squares_[i] += step * (observation[i] - mean_[i]);
    }
  }

  void apply(std::span<float> observation) const {
    constexpr double clip = PolicyNetwork::filter_clip;
    for (std::size_t i = 0; i < std::min(observation.size(), mean_.size()); ++i) {
      const double deviation = std::sqrt(squares_[i] / count_) + 1e-8;
      observation[i] =
          static_cast<float>(std::clamp((observation[i] - mean_[i]) / deviation, -clip, clip));
    }
  }

  friend void to_json(Json& json, const ObservationFilter& filter) {
    json = {{"count", filter.count_}, {"mean", filter.mean_}, {"squares", filter.squares_}};
  }

  friend void from_json(const Json& json, ObservationFilter& filter) {
    json.at("count").get_to(filter.count_);
    json.at("mean").get_to(filter.mean_);
    json.at("squares").get_to(filter.squares_);
  }

 private:
  double count_ = 0;
  std::vector<double> mean_;
  // The sums of the squared distances from the mean.
  std::vector<double> squares_;
};

}  // namespace tune::rl
