#include "tune/worker/trial.hpp"

#include "tune/worker/attempt.hpp"

namespace tune {

Tracked::~Tracked() {
  if (attempt_) attempt_->untrack();
}

const Config& Trial::config() const { return attempt_->start().config; }
std::int64_t Trial::id() const { return attempt_->id().trial.value; }
std::uint64_t Trial::seed() const { return static_cast<std::uint64_t>(attempt_->start().seed); }
std::int64_t Trial::iteration() const { return attempt_->iteration(); }
std::int64_t Trial::rank() const { return attempt_->start().rank.value_or(0); }
std::int64_t Trial::world_size() const { return attempt_->start().world_size.value_or(1); }
const std::string& Trial::device() const { return attempt_->start().device; }
StartReason Trial::start_reason() const { return attempt_->start().reason; }

std::filesystem::path Trial::dir() const {
  std::filesystem::create_directories(attempt_->start().dir);
  return attempt_->start().dir;
}

void Trial::report(const Metrics& metrics) { attempt_->report(metrics); }

Tracked Trial::track(const std::string& name, StateCallback save, const StateCallback& load) {
  attempt_->track(name, std::move(save), load);
  return Tracked(attempt_);
}

const void* Trial::find_or_make(const std::string& key, std::type_index type,
                                const std::function<std::shared_ptr<const void>()>& make) {
  return attempt_->cache().find_or_make(key, type, make);
}

}  // namespace tune
