#include "tune/worker/trial.hpp"

#include "tune/worker/attempt.hpp"

namespace tune {

Tracked::~Tracked() {
  if (attempt_) attempt_->untrack();
}

const Config& Trial::config() const { return attempt_->start().config; }
std::int64_t Trial::id() const { return attempt_->id().trial.value; }
std::uint64_t Trial::seed() const { return static_cast<std::uint64_t>(attempt_->seed()); }
std::int64_t Trial::iteration(const std::source_location& place) const {
  return attempt_->read_iteration(place);
}
std::int64_t Trial::rank() const { return attempt_->start().rank.value_or(0); }
std::int64_t Trial::world_size() const { return attempt_->start().world_size.value_or(1); }
const std::string& Trial::device() const { return attempt_->start().device; }
StartReason Trial::start_reason() const { return attempt_->start().reason; }

std::filesystem::path Trial::dir() const {
  std::filesystem::create_directories(attempt_->start().dir);
  return attempt_->start().dir;
}

void Trial::report(const Metrics& metrics) { attempt_->report({.metrics = metrics.json()}); }

void Trial::report(const Metrics& metrics, const std::filesystem::path& checkpoint) {
  attempt_->report({.metrics = metrics.json()}, worker::OwnCheckpoint{.path = checkpoint});
}

std::optional<std::filesystem::path> Trial::checkpoint() const {
  return attempt_->read_checkpoint();
}

Tracked Trial::track(const std::string& name, StateCallback save, const StateCallback& load) {
  return track_state(name, std::move(save), load, nullptr);
}

Tracked Trial::track_state(const std::string& name, StateCallback save, const StateCallback& load,
                           std::function<Json()> generators) {
  attempt_->track(name, std::move(save), load, std::move(generators));
  return Tracked(attempt_);
}

void Trial::run_returning(const std::function<Metrics()>& train) {
  attempt_->expect_returned();
  attempt_->take_returned(train());
}

void detail::mark_endless(Trial& trial) { attempt_of(trial).mark_endless(); }

worker::Attempt& detail::attempt_of(const Trial& trial) { return *trial.attempt_; }

const void* Trial::find_or_make(const std::string& key, const detail::Recipe& recipe) {
  const void* value = nullptr;
  // Not timed: only a worker's first trial makes the value, and it would otherwise get less
  // training time than the others.
  attempt_->untimed(
      [&] { value = attempt_->cache().find_or_make(key, recipe, attempt_->id(), config()); });
  return value;
}

}  // namespace tune
