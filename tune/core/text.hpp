#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tune {

/// `text` made safe for one line of a terminal: control characters are spelt out, and it is cut
/// to about `limit` bytes.
std::string printable(std::string_view text, std::size_t limit = 200);

/// `text` in full and with its line breaks, but with other control characters spelt out.
std::string printable_lines(std::string_view text);

/// The first line of `text`, made printable.
std::string headline(std::string_view text);

/// `word` in lower case and without `_`, `-` or spaces, so that spellings of one name are equal.
std::string folded(std::string_view word);

/// The candidate that `word` looks like a misspelling of, if any.
std::optional<std::string> nearest(std::string_view word,
                                   const std::vector<std::string>& candidates);

/// Whether `word` looks like a typo of a candidate. A difference only in digits is none: "top1"
/// beside "top5" is deliberate.
bool is_misspelling(const std::string& word, const std::vector<std::string>& candidates);

/// Whether either looks like a typo of the other, as "lrr" and "lr" do.
inline bool are_confusable(const std::string& one, const std::string& other) {
  return is_misspelling(one, {other}) || is_misspelling(other, {one});
}

/// `Did you mean "…"?` where a candidate is near `word`, and otherwise the list of candidates.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

/// The keys of a map, as candidates.
template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

/// The first few `words`, quoted and separated by commas.
std::string quoted_list(const std::vector<std::string>& words);

/// `text` as one word of a shell's command.
std::string shell_word(const std::string& text);

/// The parts of `text` between the separators. An empty text has none.
std::vector<std::string> split(std::string_view text, char separator);

/// The value of an environment variable; empty if it is not set.
std::string environment_variable(const char* name);

/// "1 trial", "2 trials".
std::string counted(double count, std::string_view noun);
std::string counted(std::integral auto count, std::string_view noun) {
  return counted(static_cast<double>(count), noun);
}

}  // namespace tune
