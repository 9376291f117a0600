#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tune {

/// What the worker that runs a script knows of the config. It gets this as its one argument.
struct ScriptSpec {
  /// With their placeholders.
  std::vector<std::string> words;
  /// The parameters that those may name, whatever their letters.
  std::set<std::string> names;
  /// The parameters that are drawn from a domain.
  std::set<std::string> drawn;
  /// The parameters whose values are flags such as "--fast", and not the values of options.
  std::set<std::string> flags;
  std::string metric;
  /// Those of further objectives and of constraints.
  std::vector<std::string> further_metrics;
  std::optional<std::string> pattern;
  /// The config's "iteration".
  std::optional<std::string> counter;
  bool has_checkpoint_dir = false;
  bool has_until = false;
  /// For `tune debug`: the script may read from the terminal.
  bool is_foreground = false;
  /// For `tune debug --under`: the words that come before the script's.
  std::vector<std::string> wrapper;

  /// Whether it exits for each checkpoint, and is then started again.
  [[nodiscard]] bool saves_at_until() const { return has_until && has_checkpoint_dir; }

  [[nodiscard]] std::string to_argument() const;
  static ScriptSpec from_argument(std::string_view argument);
};

}  // namespace tune
