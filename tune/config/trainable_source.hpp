#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/config/registry.hpp"
#include "tune/execution/script/script_spec.hpp"

namespace tune {

/// How a config's "trainable" is started.
struct TrainableSource {
  /// A file that the config names, at `place`. It is looked for only when a run is prepared.
  struct Reference {
    std::string place;
    std::string path;
    bool is_program = true;
  };

  std::vector<std::string> command;
  /// Empty for the only one that the program serves.
  std::string name;
  /// The key that the command's first word comes from.
  std::string place = "trainable";
  std::vector<Reference> references;
  /// Set for a script. It is also the last word of `command`, as JSON.
  std::optional<ScriptSpec> script;
  /// If so, the command still lacks its last word: the folder in the experiment's directory.
  bool is_pickled = false;
  /// True for a name that the user's program has added to the Registry.
  bool is_registered = false;

  [[nodiscard]] bool has_until() const { return script && script->has_until; }
  [[nodiscard]] bool saves_at_until() const { return script && script->saves_at_until(); }
  /// False for a script that cannot be told where to save and exit.
  [[nodiscard]] bool may_pause() const { return !script || script->saves_at_until(); }
};

/// Reads "trainable": a built-in name, a command, Python in a file or pickled, or a script.
TrainableSource read_trainable(Options& config, const Registry& registry, const Problem& problem);

}  // namespace tune
