#pragma once

#include <optional>
#include <vector>

#include "tune/config/spec.hpp"
#include "tune/store/description.hpp"

namespace tune {

struct PinnedSpec {
  Spec spec;
  /// To be stored in experiment.json.
  std::vector<Pin> pins;
};

/// Returns `spec` with the directory's pinned settings applied. It also pins `num_to_keep` and
/// `keep_best`, so that a resume deletes checkpoints only if `--set` or an edit lowers one of them.
PinnedSpec with_pins(const Spec& spec, const std::optional<Description>& found);

}  // namespace tune
