#pragma once

#include <filesystem>
#include <optional>

#include "tune/commands/rerun/source.hpp"

namespace tune {

struct Replayed {
  Result result;
  /// Nothing if the trainable had none at that result.
  std::optional<std::filesystem::path> checkpoint;
};

/// Trains a result of the source again, on this machine. The trial's folder `replay` gets the
/// output and the last state, once they are whole. Returns nothing if a signal has ended it.
std::optional<Replayed> replay(const RerunRequest& request, const Source& source,
                               const Moment& moment);

}  // namespace tune
