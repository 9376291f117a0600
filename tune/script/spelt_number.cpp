#include "tune/script/spelt_number.hpp"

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

// As strtod reads it. A comma before exactly three digits groups them, unless the number begins
// with 0; any other comma before a digit is a decimal point.
std::string in_c_spelling(std::string_view text) {
  constexpr std::string_view typeset_minus = "\u2212";
  std::string spelt;
  if (text.starts_with(typeset_minus) || text.starts_with('-')) spelt = "-";
  text.remove_prefix(text.starts_with(typeset_minus)
                         ? typeset_minus.size()
                         : std::min<std::size_t>(count_leading(text, "+-"), 1));

  const std::size_t first_group = count_leading(text, digits);
  const bool can_group = first_group > 0 && first_group <= 3 && text.front() != '0';
  bool has_point = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const std::size_t following = count_leading(text.substr(at + 1), digits);
    const bool follows_digit =
        at > 0 && (digits.find(text[at - 1]) != std::string_view::npos || text[at - 1] == '.');
    if (letter == '_' && follows_digit && following > 0) continue;
    if (letter == ',' && !has_point && follows_digit && following > 0) {
      if (can_group && following == 3) continue;
      // In "2,3.5" and "1,2,3" the comma parts two numbers.
      const std::string_view rest = text.substr(at + 1 + following);
      if (count_leading(rest, ".,") == 1 && count_leading(rest.substr(1), digits) > 0) break;
      spelt += '.';
    } else {
      const bool is_fortran =
          (letter == 'D' || letter == 'd') && follows_digit && has_point && text.find('x') != 1;
      spelt += is_fortran ? 'e' : letter;
    }
    has_point = has_point || spelt.back() == '.';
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
  // Old Microsoft libraries print 1.#INF, 1.#QNAN and 1.#IND.
  if (used.ends_with('.') && *end == '#') {
    return from_number(std::string_view(end).starts_with("#INF") ? number * HUGE_VAL
                                                                 : std::nan(""));
  }
  // "info" and "nanny" are no numbers, though "12ms" is.
  const bool is_word = used.find_first_of(digits) == std::string_view::npos;
  if (used.empty() || (is_word && std::isalpha(static_cast<unsigned char>(*end)) != 0))
    return std::nullopt;
  const bool is_whole =
      count_leading(used, "-0123456789") == used.size() && std::abs(number) <= 0x1p53;
  return is_whole ? Json(std::llround(number)) : from_number(number);
}

}  // namespace tune
