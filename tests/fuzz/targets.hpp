#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tune::fuzz {

/// Feeds bytes to one of the readers, and returns whether it took them. A refusal must be a
/// tune::Error; anything else that is thrown, and any crash, is a bug.
using Target = bool (*)(std::string_view bytes);

/// By name, which is also that of the target's folder under corpus/.
const std::map<std::string, Target>& targets();

}  // namespace tune::fuzz
