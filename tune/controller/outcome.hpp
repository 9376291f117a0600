#pragma once

#include <cstdint>
#include <string>

namespace tune {

enum class Ending : std::uint8_t {
  completed,
  time_budget,
  iteration_budget,
  interrupted,
  failed,
  /// The driver's stopper has ended it.
  stop_all
};

/// How a run ended. One that completed may still have trials that failed.
struct Outcome {
  Ending ending = Ending::completed;
  /// The cause, where the run failed.
  std::string error;
};

}  // namespace tune
