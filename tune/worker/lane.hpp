#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tune/worker/trial.hpp"

namespace tune {

/// One trial of a trainable that trains several at once, under `trials_per_worker`. Derive from it,
/// and hand the class to `serve` as `tune::stacked<MyLane>()`. It needs:
///
///     static std::vector<std::string> shared();    // parameters that one stack agrees on
///     explicit MyLane(tune::Trial& trial);         // builds and tracks one trial's state
///     static void step(std::span<MyLane* const>);  // one iteration of each; calls `report`
///
/// A lone trial is a stack of one.
class Lane {
 public:
  explicit Lane(Trial& trial);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  [[nodiscard]] const Config& config() const { return trial_.config(); }
  [[nodiscard]] const std::string& device() const { return trial_.device(); }
  /// The number of results that it has reported, restored ones included.
  [[nodiscard]] std::int64_t iteration() const { return iteration_; }
  /// Seeds this lane's random draws in this iteration. It differs for each trial and iteration, and
  /// is the same after a resume and beside any neighbours.
  [[nodiscard]] std::uint64_t step_seed() const;

  /// Gives this iteration's result.
  void report(const Metrics& metrics);
  /// Fails this trial alone, once the step is over. An exception from `step` is the whole stack's.
  void fail(std::string error);
  [[nodiscard]] bool has_failed() const { return error_.has_value(); }

  /// Ends the trial when it becomes true.
  [[nodiscard]] virtual bool is_done() const { return false; }
  /// Lanes are stacked only while this is equal, as well as the shared parameters.
  [[nodiscard]] virtual std::int64_t phase() const { return 0; }
  /// A larger stack is stepped in parts, one after the other.
  [[nodiscard]] virtual std::size_t most_at_once() const {
    return std::numeric_limits<std::size_t>::max();
  }

 private:
  friend class detail::Stackable;

  Trial trial_;
  std::int64_t iteration_;
  std::optional<Metrics> result_;
  std::optional<std::string> error_;
};

namespace detail {

/// A Lane's class, with its type erased.
class Stackable {
 public:
  using Make = std::function<std::unique_ptr<Lane>(Trial&)>;
  using Step = std::function<void(std::span<Lane* const>)>;

  Stackable(std::vector<std::string> shared, Make make, Step step)
      : shared_(std::move(shared)), make_(std::move(make)), step_(std::move(step)) {}

  /// A function that runs one lane alone, and also offers `serve` to stack them.
  static TrainFunction function_of(Stackable stackable);

  [[nodiscard]] const std::vector<std::string>& shared() const { return shared_; }
  [[nodiscard]] std::unique_ptr<Lane> set_up(Trial& trial) const;
  void step(std::span<Lane* const> lanes) const;
  /// The result of the last step. Throws an Error if the lane has failed in it.
  static Metrics take_result(Lane& lane);

 private:
  std::vector<std::string> shared_;
  Make make_;
  Step step_;
};

}  // namespace detail

/// Each lane's constructor gets `arguments` after its trial.
template <std::derived_from<Lane> Class, class... Arguments>
TrainFunction stacked(const Arguments&... arguments) {
  const auto make = [=](Trial& trial) { return std::make_unique<Class>(trial, arguments...); };
  const auto step = [](std::span<Lane* const> lanes) {
    std::vector<Class*> own;
    own.reserve(lanes.size());
    for (Lane* lane : lanes) own.push_back(static_cast<Class*>(lane));
    Class::step(own);
  };
  return detail::Stackable::function_of({Class::shared(), make, step});
}

}  // namespace tune
