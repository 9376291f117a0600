#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tune/core/config.hpp"
#include "tune/core/result.hpp"

// The contents of an event file: TFRecords, each holding one of TensorBoard's Event messages.

namespace tune::tensorboard {

/// How a file begins: its version, a mark at which a reader drops what an earlier file of the run
/// held, and the hyperparameters. `wall_time` is in seconds since 1970.
std::string opening_records(const Config& config, double wall_time);

/// The metrics that are numbers, as scalars at the result's iteration.
std::string result_record(const Result& result, double wall_time);

/// The beginning of `file` that holds whole records of steps up to `step`.
std::string_view records_up_to(std::string_view file, std::int64_t step);

}  // namespace tune::tensorboard
