#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "tune/config/experiment.hpp"
#include "tune/core/resources.hpp"

namespace tune {

/// The outcome of one check of a trainable.
struct Finding {
  enum class Kind : std::uint8_t { passed, failed, unclear, skipped };

  Kind kind;
  std::string check;
  /// What was seen, and what to do about it. It may be empty.
  std::string detail;
};

/// A finding's kind and detail.
using CheckOutcome = std::pair<Finding::Kind, std::string>;

/// Tests the experiment's trainable on its first config, in runs of `steps` iterations, and hands
/// each finding to `report` as it is made. docs/verifying.md has the checks.
void verify(const Experiment& experiment, const Capacity& capacity, std::int64_t steps,
            const std::function<void(const Finding&)>& report);

}  // namespace tune
