#pragma once

#include <filesystem>
#include <optional>

#include "tune/commands/verify/test_runs.hpp"
#include "tune/commands/verify/verify.hpp"

namespace tune {

/// The checks for PBT and PB2, each of which clones the checkpoint.
class CloneChecks {
 public:
  explicit CloneChecks(TestRuns& runs) : runs_(&runs) {}

  /// Whether a clone's set-up draws the same random numbers as its donor's. It has the donor's
  /// weights, so another split of the data is a leak.
  CheckOutcome check_set_up();
  /// Whether a clone trains differently with another value of that parameter.
  CheckOutcome check_mutation(const Mutation& mutation);

 private:
  Segment saving_at_once(Segment segment);
  [[nodiscard]] bool has_other_set_up() const;
  /// Of clones with the donor's own config.
  const Baseline& cloned();

  TestRuns* runs_;
  std::filesystem::path clones_checkpoint_;
  std::optional<Baseline> cloned_;
};

}  // namespace tune
