#include "tune/execution/script/spelt_number.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <string>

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

// As strtod reads it.
std::string in_c_spelling(std::string_view text) {
  std::string spelt = take_prefix(text, "\u2212") || take_prefix(text, "-") ? "-" : "";
  if (spelt.empty()) take_prefix(text, "+");
  const bool is_hexadecimal = text.find_first_of("xX") == 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool has_point = spelt.find('.') != std::string::npos;
    const bool follows_digit = at > 0 && digits.find(text[at - 1]) != std::string_view::npos;
    if (follows_digit && (letter == '_' || (letter == ',' && !has_point))) {
      spelt += meaning_of_separator(text, at);
    } else {
      const bool is_fortran = (letter == 'D' || letter == 'd') && has_point && !is_hexadecimal;
      spelt += is_fortran ? 'e' : letter;
    }
  }
  return spelt;
}

}  // namespace

std::optional<Json> leading_number(std::string_view text) {
  constexpr std::size_t longest = 400;
  const std::string spelt = in_c_spelling(unwrapped(text.substr(0, longest)));
  char* end = nullptr;
  const double number = std::strtod(spelt.c_str(), &end);
  const std::string_view used(spelt.c_str(), static_cast<std::size_t>(end - spelt.c_str()));
  // "info" and "nanny" are no numbers, though "12ms" is.
  const bool is_word = used.find_first_of(digits) == std::string_view::npos;
  if (used.empty() || (is_word && std::isalpha(static_cast<unsigned char>(*end)) != 0))
    return std::nullopt;
  const bool is_whole =
      count_leading(used, "-0123456789") == used.size() && std::abs(number) <= 0x1p53;
  return is_whole ? Json(std::llround(number)) : from_number(number);
}

}  // namespace tune
