#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tune/core/json.hpp"

namespace tune {

/// How two resolved configs differ, a line for each value.
struct Changes {
  /// Changes that keep the existing results valid.
  std::vector<std::string> harmless;
  /// Changes that would make it a different experiment, each with the reason.
  std::vector<std::string> breaking;
};

/// A change under `free_key` is harmless, whatever the key.
Changes compare_configs(const Json& before, const Json& after, std::string_view free_key = {});

}  // namespace tune
