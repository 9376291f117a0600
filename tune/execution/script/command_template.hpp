#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "tune/core/json.hpp"
#include "tune/execution/script/script_spec.hpp"

namespace tune {

/// What a script's arguments can name besides its parameters.
inline constexpr std::array trial_placeholders{"trial_dir", "trial_id", "trial_seed",
                                               "checkpoint_dir", "until"};

struct Placeholder {
  std::string name;
  /// `{name...}` gives a word for each item of a list.
  bool is_spread = false;
  /// `{name?}` takes null for absent.
  bool is_optional = false;
};

/// Each `{name}` in `word` whose name is plain or one of `names`. `{{name}}`, `${name}` and other
/// braces are only text.
std::vector<Placeholder> placeholders_in(const std::string& word,
                                         const std::set<std::string>& names);

/// The script's words with each placeholder replaced by its value: a string as it is, a number in
/// plain decimals where that is short, anything else as JSON.
/// A whole real keeps its point, as in "1.0", unless it is `drawn` from a domain: a quniform's 48.0
/// is usually meant for an integer option.
/// A word that names something absent is left out, and so is an option whose value it was. Throws
/// an Error if that would lose another parameter.
std::vector<std::string> fill_in(const ScriptSpec& script, const Json& values);

}  // namespace tune
