#pragma once

#include <optional>
#include <vector>

#include "tune/config/spec.hpp"
#include "tune/store/description.hpp"

namespace tune {

struct PinnedSpec {
  Spec spec;
  /// For the directory to keep.
  std::vector<Pin> pins;
};

/// `spec` with the pins of its directory in force. It adds pins so that checkpoints are deleted
/// only on request: when `--set`, or an edit of the config, gives a lower number to keep.
PinnedSpec with_pins(const Spec& spec, const std::optional<Description>& found);

}  // namespace tune
