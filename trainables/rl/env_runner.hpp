#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "trainables/rl/transitions.hpp"
#include "tune/rl.hpp"

namespace tune::rl {

/// A batch of actions, as the learner is to see them and as the environments take them.
struct Actions {
  torch::Tensor learnt;
  torch::Tensor applied;
};

/// From a batch of observations on the host.
using Policy = std::function<Actions(const torch::Tensor& observations)>;

/// Steps several copies of an environment side by side, and keeps the score.
class EnvRunner {
 public:
  EnvRunner(const std::function<std::unique_ptr<Environment>()>& make, std::int64_t copies,
            std::uint64_t seed);

  [[nodiscard]] const ActionSpace& actions() const { return actions_; }
  [[nodiscard]] std::int64_t observation_size() const { return observation_size_; }
  [[nodiscard]] std::int64_t copies() const { return std::ssize(slots_); }
  [[nodiscard]] std::int64_t timesteps() const { return timesteps_; }

  /// Exactly `count` steps, from each copy in turn.
  Transitions collect(std::int64_t count, const Policy& policy);

  /// Steps until each copy has ended one episode, and returns the means of those.
  Metrics evaluate(const Policy& policy) &&;

  /// The means of the episodes since the last call, or of the latest `least` if that is more.
  Metrics summarise(std::size_t least);

  /// The saved runner may have had more copies, or fewer.
  void save(const std::filesystem::path& dir);
  void load(const std::filesystem::path& dir);

 private:
  struct Episode {
    double reward = 0;
    std::int64_t steps = 0;
    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Episode, reward, steps)
  };

  struct Slot {
    std::unique_ptr<Environment> environment;
    Episode episode;
  };

  static Metrics means_of(const std::deque<Episode>& episodes);
  void append_observation(const Slot& slot, std::vector<float>& to) const;

  Generator generator_;
  std::vector<Slot> slots_;
  ActionSpace actions_;
  std::int64_t observation_size_ = 0;
  std::int64_t timesteps_ = 0;
  std::deque<Episode> episodes_;
  std::size_t new_episodes_ = 0;
};

}  // namespace tune::rl
