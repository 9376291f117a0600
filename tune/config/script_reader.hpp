#pragma once

#include <string>
#include <vector>

#include "tune/config/registry.hpp"
#include "tune/execution/script/script_spec.hpp"

namespace tune {

/// Checks a script's placeholders against the search space, and reads the keys beside "script".
ScriptSpec read_script_spec(std::vector<std::string> words, Options& options,
                            const Problem& problem);

/// The paths of the searched parameters that are in none of the script's words.
std::vector<std::string> find_unpassed_parameters(const ScriptSpec& script, const Space& space);

/// Whether any of the script's arguments holds that parameter, or a part of it.
bool passes_parameter(const ScriptSpec& script, const std::string& path);

}  // namespace tune
