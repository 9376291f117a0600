#pragma once

#include <array>
#include <string>
#include <vector>

#include "tune/core/json.hpp"

namespace tune {

/// What a script's arguments can name besides its parameters.
inline constexpr std::array trial_placeholders{"trial_dir", "trial_id", "trial_seed"};

/// The names in each `{name}` of `word`. `{{name}}`, `${name}` and other braces are only text.
std::vector<std::string> placeholders_in(const std::string& word);

/// `words` with each placeholder replaced by its value: a string as it is, a number in plain
/// decimals where that is short, anything else as JSON.
/// A word that names something absent is left out, and so is an option whose value it was.
std::vector<std::string> fill_in(const std::vector<std::string>& words, const Json& values);

}  // namespace tune
