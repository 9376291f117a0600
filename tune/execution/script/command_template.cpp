#include "tune/execution/script/command_template.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <string_view>

#include "tune/core/json_text.hpp"

namespace tune {
namespace {

bool is_name(std::string_view text) {
  const auto is_letter = [](char each) {
    const auto byte = static_cast<unsigned char>(each);
    return std::isalpha(byte) != 0 || each == '_' || byte >= 0x80;
  };
  const auto is_inner = [&](char each) {
    return is_letter(each) ||
           std::string_view("0123456789/.-").find(each) != std::string_view::npos;
  };
  return !text.empty() && is_letter(text.front()) && std::ranges::all_of(text, is_inner);
}

// Without an exponent, since argparse takes -1e-05 for an option.
std::string as_word(const Json& value, bool is_drawn) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_number_float()) return to_text(value);
  std::array<char, 30> text{};
  const auto [end, error] =
      std::to_chars(text.begin(), text.end(), value.get<double>(), std::chars_format::fixed);
  if (error != std::errc()) return to_text(value);
  const std::string word(text.begin(), end);
  return is_drawn || word.find('.') != std::string::npos ? word : word + ".0";
}

std::string replace_placeholders(std::string_view word,
                                 const std::function<std::string(const std::string&)>& value_of) {
  std::string text;
  for (std::size_t at = 0; at < word.size(); ++at) {
    const bool is_doubled = word.substr(at).starts_with("{{");
    const std::size_t first = at + (is_doubled ? 2 : 1);
    const std::size_t end =
        word[at] == '{' ? word.find(is_doubled ? "}}" : "}", first) : std::string_view::npos;
    if (end == std::string_view::npos || (at > 0 && word[at - 1] == '$') ||
        !is_name(word.substr(first, end - first))) {
      text += word[at];
      continue;
    }
    const std::string name(word.substr(first, end - first));
    text += is_doubled ? '{' + name + '}' : value_of(name);
    at = is_doubled ? end + 1 : end;
  }
  return text;
}

}  // namespace

std::vector<std::string> placeholders_in(const std::string& word) {
  std::vector<std::string> names;
  replace_placeholders(word, [&](const std::string& name) { return names.emplace_back(name); });
  return names;
}

std::vector<std::string> fill_in(const std::vector<std::string>& words, const Json& values,
                                 const std::set<std::string>& drawn) {
  std::vector<std::string> filled;
  bool follows_option = false;
  for (const std::string& word : words) {
    bool is_whole = true;
    std::string text = replace_placeholders(word, [&](const std::string& name) {
      const Json* value = find_path(values, name);
      is_whole = is_whole && value != nullptr;
      if (value == nullptr) return std::string();
      return as_word(*value, drawn.contains(name));
    });
    if (!is_whole && follows_option && word.starts_with('{')) filled.pop_back();
    follows_option = word.starts_with('-') && word == text && word.find('=') == std::string::npos;
    if (is_whole) filled.push_back(std::move(text));
  }
  return filled;
}

}  // namespace tune
