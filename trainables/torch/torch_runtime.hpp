#pragma once

#include <ATen/core/Generator.h>

#include "tune/core/json.hpp"

namespace tune {

/// A libtorch generator's state, as a string of hexadecimal digits.
Json get_generator_state(at::Generator generator);

void set_generator_state(at::Generator generator, const Json& state);

}  // namespace tune
