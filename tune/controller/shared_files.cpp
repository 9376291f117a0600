#include "tune/controller/shared_files.hpp"

namespace tune {

void SharedFiles::on_attempt_launched(TrialId trial) {
  std::set<TrialId>& own = neighbours_[trial];
  own.clear();
  for (auto& [other, theirs] : neighbours_) {
    own.insert(other);
    theirs.insert(trial);
  }
}

std::vector<std::string> SharedFiles::on_attempt_ended(TrialId trial,
                                                       const std::vector<std::string>& changed) {
  // It bounds the memory where every trial writes files of its own.
  constexpr std::size_t most_files = 1000;
  const auto attempt = neighbours_.extract(trial);
  std::vector<std::string> shared;
  if (attempt.empty()) return shared;
  for (const std::string& file : changed) {
    if (writers_.size() >= most_files && !writers_.contains(file)) continue;
    std::set<TrialId>& writers = writers_.try_emplace(file, attempt.mapped()).first->second;
    std::erase_if(writers, [&](TrialId each) { return !attempt.mapped().contains(each); });
    if (writers.empty()) shared.push_back(file);
  }
  return shared;
}

}  // namespace tune
