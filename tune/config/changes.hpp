#pragma once

#include <set>
#include <string>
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

/// A change under one of `free_keys` is harmless, whatever the key.
Changes compare_configs(const Json& before, const Json& after,
                        const std::set<std::string>& free_keys = {});

}  // namespace tune
