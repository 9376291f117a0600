#pragma once

#include <string>

#include "tune/formats/policy_network.hpp"

namespace tune {

/// The bytes of an ONNX model. Its input "observation" is float32 [batch, size]. Its output
/// "action" is float32 [batch, size] for a Box, and int64 [batch] for discrete actions.
std::string to_onnx(const PolicyNetwork& network);

}  // namespace tune
