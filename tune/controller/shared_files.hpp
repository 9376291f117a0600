#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tune/core/ids.hpp"

namespace tune {

/// Finds a file that the scripts of several trials write. A worker only knows which files changed
/// while its script ran, and not who changed them. So a file counts as shared once no single trial
/// was running during all the attempts that saw it change.
class SharedFiles {
 public:
  void on_attempt_launched(TrialId trial);
  /// Returns the files among `changed` that are now known to be shared.
  std::vector<std::string> on_attempt_ended(TrialId trial, const std::vector<std::string>& changed);

 private:
  // For each running trial, those that have run at some time during its attempt, itself included.
  std::map<TrialId, std::set<TrialId>> neighbours_;
  // For each file, the trials that could be its only writer.
  std::map<std::string, std::set<TrialId>> writers_;
};

}  // namespace tune
