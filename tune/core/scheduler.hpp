#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tune/core/observer.hpp"

namespace tune {

struct Continue {};
struct Stop {};
using Decision = std::variant<Continue, Stop>;

/// Decides how long trials run. It builds its state in the Observer hooks only: `decide` is not
/// called again on resume. As it stands, it lets every trial run to its end.
class Scheduler : public Observer {
 public:
  /// What `trial` does after its latest result, which has already been observed.
  virtual Decision decide(const TrialState& /*trial*/, const ExperimentState& /*state*/) {
    return Continue{};
  }

  /// The metrics it reads besides the objective. The user is warned of one that never comes.
  [[nodiscard]] virtual std::vector<std::string> needed_metrics() const { return {}; }
};

}  // namespace tune
