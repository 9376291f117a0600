#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tune {

/// What a PPO, DDPG or SAC agent does when it does not explore: from a raw observation to an action
/// in the environment's units. It needs no libtorch.
struct PolicyNetwork {
  struct Layer {
    /// A row for each output.
    std::vector<float> weight;
    std::vector<float> bias;

    [[nodiscard]] std::int64_t outputs() const { return std::ssize(bias); }
    [[nodiscard]] std::int64_t inputs() const { return std::ssize(weight) / outputs(); }
  };
  /// What becomes of the last layer's outputs. The latter two give -1 to 1.
  enum class Head : std::uint8_t { argmax, clip, tanh };

  /// A filtered observation lies within this of 0.
  static constexpr float filter_clip = 10;

  /// Of the observation filter. Empty without one.
  std::vector<float> mean;
  std::vector<float> deviation;
  std::vector<Layer> layers;
  /// Between the layers. Otherwise ReLU.
  bool is_tanh = false;
  Head head = Head::argmax;
  /// From -1 and 1 to the bounds of a Box. Empty for `argmax`.
  std::vector<float> scale;
  std::vector<float> offset;

  /// Whether one of the three algorithms has saved that checkpoint.
  static bool is_in(const std::filesystem::path& checkpoint);
  /// Throws an Error that names the checkpoint.
  static PolicyNetwork read(const std::filesystem::path& checkpoint);
};

}  // namespace tune
