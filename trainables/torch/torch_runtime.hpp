#pragma once

#include <ATen/core/Generator.h>

#include "tune/core/json.hpp"

namespace tune {

/// The device of the trial that this process runs, and outside a trial the CPU.
at::Device trial_device();

/// A libtorch generator's state, as a string of hexadecimal digits.
Json get_generator_state(at::Generator generator);

void set_generator_state(at::Generator generator, const Json& state);

}  // namespace tune
