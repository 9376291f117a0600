#include "tune/execution/script/spelt_number.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>

#include "tune/execution/script/regex.hpp"

namespace tune {
namespace {

constexpr std::string_view digits = "0123456789";

std::size_t count_leading(std::string_view text, std::string_view letters) {
  return std::min(text.find_first_not_of(letters), text.size());
}

// Leaves what is inside the likes of `tensor([` and `np.float32(`.
std::string_view unwrapped(std::string_view text) {
  text.remove_prefix(count_leading(text, " \t"));
  for (const std::string_view wrapper :
       {"tensor(", "tf.Tensor(", "array(", "Array(", "np.", "Decimal("}) {
    const std::size_t open = text.substr(0, 16).find('(');
    if (text.starts_with(wrapper) && open != std::string_view::npos) text.remove_prefix(open + 1);
  }
  return text.substr(count_leading(text, " \t\"'["));
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_it = text.starts_with(prefix);
  if (has_it) text.remove_prefix(prefix.size());
  return has_it;
}

// What a comma or an underscore after a whole number's digits stands for. A comma before exactly
// three digits groups them, unless the number begins with 0. Before other digits it is a decimal
// point, unless it parts two numbers, as in "2,3.5" and "1,2,3".
std::string_view meaning_of_separator(std::string_view text, std::size_t at) {
  const std::size_t following = count_leading(text.substr(at + 1), digits);
  const bool can_group = count_leading(text, digits) <= 3 && text.front() != '0';
  if (following == 0) return " ";
  if (text[at] == '_' || (can_group && following == 3)) return "";
  const std::string_view rest = text.substr(at + 1 + following);
  return count_leading(rest, ".,") == 1 && count_leading(rest.substr(1), digits) > 0 ? " " : ".";
}

// As strtod reads it. `comma` gets what the first comma has become, by its place in that text.
std::string in_c_spelling(std::string_view text,
                          std::optional<std::pair<std::size_t, std::string_view>>& comma) {
  std::string spelt = take_prefix(text, "\u2212") || take_prefix(text, "-") ? "-" : "";
  if (spelt.empty()) take_prefix(text, "+");
  const bool is_hexadecimal = text.find_first_of("xX") == 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool has_point = spelt.find('.') != std::string::npos;
    const bool follows_digit = at > 0 && digits.find(text[at - 1]) != std::string_view::npos;
    if (follows_digit && (letter == '_' || (letter == ',' && !has_point))) {
      const std::string_view meaning = meaning_of_separator(text, at);
      if (letter == ',' && !comma) comma.emplace(spelt.size(), meaning);
      spelt += meaning;
    } else {
      const bool is_fortran = (letter == 'D' || letter == 'd') && has_point && !is_hexadecimal;
      spelt += is_fortran ? 'e' : letter;
    }
  }
  return spelt;
}

// Any letters that touch the number are a unit. After a space, only the usual ones are.
std::string_view unit_in(std::string_view rest) {
  constexpr std::array usual{"%",    "ns",      "us",  "\u00B5s", "\u03BCs", "ms",    "s",  "sec",
                             "secs", "seconds", "min", "minutes", "h",       "hours", "k",  "K",
                             "M",    "G",       "B",   "kB",      "KB",      "MB",    "GB", "TB",
                             "KiB",  "MiB",     "GiB", "TiB",     "it/s",    "s/it"};
  const bool is_apart = take_prefix(rest, " ");
  if (rest.starts_with('%')) return "%";
  if (rest.starts_with('/')) return "";
  const auto is_letter = [](char each) {
    return std::isalpha(static_cast<unsigned char>(each)) != 0 ||
           std::string_view("/\u00B5\u03BC").find(each) != std::string_view::npos;
  };
  const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_letter));
  const std::string_view after = rest.substr(word.size());
  const bool is_name = count_leading(after.substr(count_leading(after, " ")), "=:_") > 0;
  const bool is_usual = std::ranges::count(usual, word) > 0 ||
                        std::ranges::count(usual, word.substr(0, word.find('/'))) > 0;
  return is_name || (is_apart && !is_usual) ? "" : word;
}

double rounding_of(std::string_view used) {
  const std::size_t point = used.find('.');
  const std::size_t exponent = used.find_first_of("eE");
  const std::size_t decimals =
      point == std::string_view::npos ? 0 : count_leading(used.substr(point + 1), digits);
  const double power = exponent == std::string_view::npos
                           ? 0
                           : std::strtod(std::string(used.substr(exponent + 1)).c_str(), nullptr);
  return 0.5 * std::pow(10, power - static_cast<double>(decimals));
}

}  // namespace

std::optional<SpeltNumber> leading_number(std::string_view text) {
  constexpr std::size_t longest = 400;
  std::optional<std::pair<std::size_t, std::string_view>> comma;
  const std::string spelt = in_c_spelling(unwrapped(text.substr(0, longest)), comma);
  char* end = nullptr;
  const double number = std::strtod(spelt.c_str(), &end);
  const std::string_view used(spelt.c_str(), static_cast<std::size_t>(end - spelt.c_str()));
  // "info" and "nanny" are no numbers, though "12ms" is.
  const bool is_word = used.find_first_of(digits) == std::string_view::npos;
  if (used.empty() || (is_word && std::isalpha(static_cast<unsigned char>(*end)) != 0))
    return std::nullopt;
  const bool is_whole =
      count_leading(used, "-0123456789") == used.size() && std::abs(number) <= 0x1p53;
  SpeltNumber found{.value = is_whole ? Json(std::llround(number)) : from_number(number)};
  if (is_word) return found;
  const std::string_view rest = std::string_view(spelt).substr(used.size());
  const std::string_view unit = unit_in(rest);
  found.rounding = rounding_of(used);
  found.unit = unit;
  // As in 1m05s, 1 min 5 s and 0:01:05.
  static const Regex duration(R"(^(:\d\d| ?(d|h|m|min|hours?|minutes?),? \d+(\.\d+)? ?[hms]))");
  found.has_more_parts = (!unit.empty() && unit != "%" && rest.starts_with(unit) &&
                          count_leading(rest.substr(unit.size()), digits) > 0) ||
                         (is_whole && !rest.empty() && duration.is_in(rest));
  if (comma && comma->first < used.size())
    found.comma = comma->second.empty() ? "thousands" : "decimal";
  return found;
}

}  // namespace tune
