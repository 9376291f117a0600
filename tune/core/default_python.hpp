#pragma once

#include <string>

#include "tune/core/text.hpp"

namespace tune {

/// The interpreter for a config that names none.
inline std::string default_python() {
  const std::string chosen = environment_variable("TUNE_PYTHON");
  return chosen.empty() ? "python3" : chosen;
}

}  // namespace tune
