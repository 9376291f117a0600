#pragma once

#include <array>
#include <set>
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
/// A whole real keeps its point, as in "1.0", unless its name is among those `drawn` from a domain:
/// a quniform's 48.0 is usually meant for an integer option.
/// A word that names something absent is left out, and so is an option whose value it was.
std::vector<std::string> fill_in(const std::vector<std::string>& words, const Json& values,
                                 const std::set<std::string>& drawn = {});

}  // namespace tune
