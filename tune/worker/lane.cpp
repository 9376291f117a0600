#include "tune/worker/lane.hpp"

#include <array>

#include "tune/core/random.hpp"
#include "tune/worker/attempt.hpp"
#include "tune/worker/runtime.hpp"

namespace tune {

Lane::Lane(Trial& trial) : trial_(trial), iteration_(detail::attempt_of(trial).start().iteration) {}

std::uint64_t Lane::step_seed() const {
  const auto stream = static_cast<std::uint64_t>(detail::attempt_of(trial_).loop().stream());
  return Random(stream).split(static_cast<std::uint64_t>(iteration_)).bits();
}

void Lane::report(const Metrics& metrics) {
  if (result_) throw Error("step() reported twice for one lane. A step is one iteration.");
  result_ = metrics;
}

void Lane::fail(std::string error) {
  if (!error_) error_ = std::move(error);
}

namespace detail {

TrainFunction Stackable::function_of(Stackable stackable) {
  const auto shared = std::make_shared<const Stackable>(std::move(stackable));
  TrainFunction alone([shared](Trial& trial) {
    const std::unique_ptr<Lane> lane = shared->set_up(trial);
    while (!lane->is_done()) {
      shared->step(std::array{lane.get()});
      trial.report(take_result(*lane));
    }
  });
  alone.stackable_ = shared;
  return alone;
}

std::unique_ptr<Lane> Stackable::set_up(Trial& trial) const {
  worker::Attempt& attempt = attempt_of(trial);
  attempt.mark_endless();
  attempt.loop().await_first_step();
  std::unique_ptr<Lane> lane = make_(trial);
  attempt.loop().on_first_step();
  return lane;
}

void Stackable::step(std::span<Lane* const> lanes) const {
  // So a lone trial resumes exactly even if its step draws from the process's generators.
  worker::all_runtimes().seed(Random(lanes.front()->step_seed()).below(1U << 31U));
  step_(lanes);
}

Metrics Stackable::take_result(Lane& lane) {
  if (lane.error_) throw Error(*lane.error_);
  if (!lane.result_) throw Error("step() returned without calling report() on each lane.");
  ++lane.iteration_;
  return *std::exchange(lane.result_, {});
}

}  // namespace detail
}  // namespace tune
