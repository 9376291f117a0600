#pragma once

#include <string>
#include <vector>

#include "tune/execution/pool/launcher.hpp"

namespace tune {

/// One process of a trial.
struct Rank {
  Launch launch;
  /// What its trials are told to train on.
  std::string device;
};

/// Gives each rank of a group the environment variables that torchrun would, and makes the first
/// its leader. A group on one machine is kept to the loopback interface.
void describe_ranks(std::vector<Rank>& ranks);

}  // namespace tune
