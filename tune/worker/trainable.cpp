#include "tune/worker/trainable.hpp"

#include <iostream>
#include <optional>
#include <utility>

#include "tune/worker/attempt.hpp"

namespace tune {

Trial& Trainable::trial() const {
  if (!trial_) throw Error("trial() is not there in the constructor. Use it from setup() on.");
  return *trial_;
}

namespace detail {

ClassRunner::ClassRunner(std::function<std::unique_ptr<Trainable>()> make, Overrides overrides)
    : make_(std::move(make)), overrides_(overrides) {}

ClassRunner::~ClassRunner() { clean_up_quietly(); }

void ClassRunner::run(Trial& trial) {
  try {
    attempt_of(trial).mark_endless();
    attempt_of(trial).loop().await_first_step();
    set_up(trial);
    train(trial);
  } catch (const worker::Halted&) {
    // An object that can never be reset cleans up now, in its own trial's time and log.
    if (!overrides_.reset_config) clean_up();
    // An object that is kept for reuse is no leak, but growth from here on is.
    if (object_ && !std::exchange(has_kept_object_, true)) attempt_of(trial).cache().adopt_memory();
    if (object_) attempt_of(trial).cache().process().keep_for_object();
    throw;
  } catch (...) {
    clean_up_quietly();
    throw;
  }
}

void ClassRunner::set_up(Trial& trial) {
  if (object_) {
    auto previous = std::exchange(object_->trial_, std::make_unique<Trial>(trial));
    if (object_->reset_config(trial.config())) return;
    // The object belongs to the trial before, which has ended: its clean-up cannot fail this one.
    object_->trial_ = std::move(previous);
    clean_up_quietly();
    attempt_of(trial).cache().process().put_back_settings();
    attempt_of(trial).seed_generators();
  }
  auto object = make_();
  object->trial_ = std::make_unique<Trial>(trial);
  object->setup(trial.config());
  object_ = std::move(object);
}

void ClassRunner::train(Trial& trial) {
  std::optional<Tracked> tracked;
  if (overrides_.checkpoints) {
    tracked.emplace(trial.track([this](const auto& dir) { object_->save_checkpoint(dir); },
                                [this](const auto& dir) { object_->load_checkpoint(dir); }));
  }
  attempt_of(trial).loop().on_first_step();
  while (true) trial.report(object_->step());
}

void ClassRunner::clean_up() {
  if (const auto object = std::move(object_)) object->cleanup();
}

void ClassRunner::clean_up_quietly() noexcept {
  try {
    clean_up();
  } catch (const std::exception& error) {
    std::cerr << "cleanup() failed: " << error.what() << '\n';
  } catch (...) {
    std::cerr << "cleanup() failed\n";
  }
}

}  // namespace detail
}  // namespace tune
