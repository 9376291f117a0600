#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// What the words around a metric's name say about its value.

namespace tune {

struct Label {
  /// "train", "val" or "test", if a word of the line says which data the value is for.
  std::string split;
  /// True if the metric's own name says that, as "val_loss" does. `split` is then empty.
  bool is_named_by_metric = false;
  /// The word right before the name, as it is spelt: "val" in "val loss", or "policy".
  std::string qualifier;
  /// "Best loss: 0.3", and "Final loss: 0.3" or "Saved with loss 0.3", may only repeat an earlier
  /// result.
  bool is_best = false;
  bool is_final = false;

  [[nodiscard]] bool is_recap() const { return is_best || is_final; }
  /// Whether the two name different quantities.
  [[nodiscard]] bool differs_from(const Label& other) const;
};

/// For the `metric` whose name begins at `at` in `line`.
Label label_at(std::string_view line, std::size_t at, std::string_view metric);

/// Whether the line has a word such as "resuming" or "loaded".
bool tells_of_resuming(std::string_view line);
/// Whether the line has a word such as "epoch" or "step".
bool tells_progress(std::string_view line);
/// Whether it begins with a word such as "config:" or "Arguments".
bool announces_settings(std::string_view line, std::string_view metric);

}  // namespace tune
