#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tune {

/// A Perl-style regular expression. Boost.Regex is slow to compile, so only regex.cpp includes it.
class Regex {
 public:
  /// Throws an Error if `text` is none.
  explicit Regex(const std::string& text);

  /// Its views are parts of the text that was searched.
  struct Match {
    std::string_view whole;
    /// One for each of the `names` that were asked for, and then the other groups in their order.
    std::vector<std::string_view> groups;
  };

  /// The first match. A search that backtracks beyond all measure finds nothing.
  [[nodiscard]] std::optional<Match> search(std::string_view text,
                                            const std::vector<std::string>& names = {}) const;
  [[nodiscard]] bool is_in(std::string_view text) const { return search(text).has_value(); }
  /// That group of every match.
  [[nodiscard]] std::vector<std::string> find_all(std::string_view text, int group = 0) const;

  [[nodiscard]] std::size_t group_count() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tune
