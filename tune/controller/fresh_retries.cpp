#include "tune/controller/fresh_retries.hpp"

#include <utility>

namespace tune {
namespace {

constexpr std::array<std::int64_t, 2> most_confirmed{10, 3};
// How many more retries may only confirm an error, once one like it has been cured.
constexpr std::int64_t credit = 100;

}  // namespace

bool FreshRetries::is_worth_trying(TrialId trial, const Failure& failure) const {
  if (!failure.may_be_leak) return false;
  const auto& signatures = failure.signatures;
  if (const auto own = own_errors_.find(trial);
      own != own_errors_.end() && own->second == signatures.back())
    return false;
  for (std::size_t level = 0; level < signatures.size(); ++level) {
    const auto found = confirmed_.at(level).find(signatures.at(level));
    if (found != confirmed_.at(level).end() && found->second >= most_confirmed.at(level))
      return false;
  }
  return true;
}

void FreshRetries::note_retry(const TrialState& trial, const Failure& failure) {
  retries_[trial.id] = {.failure = failure, .iteration = trial.iteration()};
}

void FreshRetries::note_failure(const TrialState& trial, const Failure& failure) {
  if (!failure.may_be_leak) own_errors_[trial.id] = failure.signatures.back();
  const auto retry = retries_.extract(trial.id);
  if (!retry || trial.iteration() > retry.mapped().iteration) return;
  const auto& signatures = retry.mapped().failure.signatures;
  for (std::size_t level = 0; level < signatures.size(); ++level)
    ++confirmed_.at(level)[signatures.at(level)];
}

std::optional<std::string> FreshRetries::note_success(const TrialState& trial) {
  if (retries_.empty()) return std::nullopt;
  const auto retry = retries_.extract(trial.id);
  // A pause or an early stop may have come before the place of the failure.
  if (!retry || (trial.iteration() <= retry.mapped().iteration && !trial.is_complete()))
    return std::nullopt;
  const auto& signatures = retry.mapped().failure.signatures;
  for (std::size_t level = 0; level < signatures.size(); ++level)
    confirmed_.at(level)[signatures.at(level)] = -credit;
  return std::move(retry.mapped().failure.error);
}

}  // namespace tune
