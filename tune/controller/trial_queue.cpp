#include "tune/controller/trial_queue.hpp"

#include <algorithm>
#include <cmath>

namespace tune {
namespace {

constexpr double first_delay_s = 0.25;
constexpr double longest_delay_s = 60;
constexpr double cooldown_s = 0.5;

}  // namespace

std::optional<TrialId> TrialQueue::next() const {
  if (line_.empty() || is_cooling_down()) return std::nullopt;
  return line_.front();
}

TrialId TrialQueue::take() {
  const TrialId trial = line_.front();
  line_.pop_front();
  active_.insert(trial);
  return trial;
}

void TrialQueue::put_back(TrialId trial, Turn turn, double now) {
  active_.erase(trial);
  if (turn == Turn::after_cooldown) cooldown_until_ = now + cooldown_s;
  if (turn == Turn::never) failures_.erase(trial);
  if (turn == Turn::never || held_.contains(trial)) return;

  const int repeats = turn == Turn::backed_off ? failures_[trial].in_a_row - 1 : 0;
  if (repeats > 0) {
    delayed_.emplace(now + std::min(std::ldexp(first_delay_s, repeats - 1), longest_delay_s),
                     trial);
  } else if (turn == Turn::last) {
    line_.push_back(trial);
  } else {
    line_.push_front(trial);
  }
}

void TrialQueue::advance_to(double now) {
  if (cooldown_until_ && *cooldown_until_ <= now) cooldown_until_.reset();
  while (!delayed_.empty() && delayed_.begin()->first <= now)
    line_.push_back(delayed_.extract(delayed_.begin()).mapped());
}

bool TrialQueue::wake(TrialId trial) {
  if (held_.erase(trial) == 0) return false;
  if (!active_.contains(trial)) line_.push_back(trial);
  return true;
}

bool TrialQueue::count_failure(const TrialState& trial, const std::string& error) {
  Failures& failures = failures_[trial.id];
  const bool is_further = failures.in_a_row > 0 && trial.iteration() > failures.iteration;
  failures.in_a_row = is_further ? 1 : failures.in_a_row + 1;
  failures.iteration = std::max(failures.iteration, trial.iteration());
  failures.last_error = error;
  return is_further;
}

std::optional<std::string> TrialQueue::repeated_error(const TrialState& trial) const {
  const auto found = failures_.find(trial.id);
  if (found == failures_.end()) return std::nullopt;
  const Failures& failures = found->second;
  if (failures.in_a_row < 2 || trial.iteration() > failures.iteration) return std::nullopt;
  return failures.last_error;
}

}  // namespace tune
