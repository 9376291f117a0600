#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/resources.hpp"

namespace tune {

struct Replayed {
  Result result;
  /// Empty if the trainable saves nothing.
  std::filesystem::path checkpoint;
};

/// Trains a lineage again in one worker: each stretch as the trial that first ran it, with that
/// one's config, seed and iteration. `folder` is emptied, and gets the output and the last state.
/// `on_stretch` hears the last result of each. With `is_to_summary`, the result is what the
/// function then returns.
Replayed replay(const Experiment& experiment, const Capacity& capacity,
                const std::vector<Stretch>& stretches, bool is_to_summary,
                const std::filesystem::path& folder,
                const std::function<void(const Stretch&, const Result&)>& on_stretch);

}  // namespace tune
