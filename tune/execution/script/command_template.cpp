#include "tune/execution/script/command_template.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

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

// `text` is what stands between the braces.
std::optional<Placeholder> as_placeholder(std::string text, const std::set<std::string>& names) {
  if (names.contains(text)) return Placeholder{.name = std::move(text)};
  Placeholder found{.is_spread = text.ends_with("..."), .is_optional = text.ends_with('?')};
  if (found.is_spread) text.resize(text.size() - 3);
  if (found.is_optional) text.pop_back();
  if (!names.contains(text) && !is_name(text)) return std::nullopt;
  found.name = std::move(text);
  return found;
}

std::string replace_placeholders(const std::string& word, const std::set<std::string>& names,
                                 const std::function<std::string(const Placeholder&)>& value_of) {
  std::string text;
  for (std::size_t at = 0; at < word.size(); ++at) {
    const bool is_doubled = word.compare(at, 2, "{{") == 0;
    const std::size_t first = at + (is_doubled ? 2 : 1);
    const bool opens = word[at] == '{' && (at == 0 || word[at - 1] != '$');
    const std::size_t end = opens ? word.find(is_doubled ? "}}" : "}", first) : std::string::npos;
    const std::string inside = end != std::string::npos ? word.substr(first, end - first) : "";
    const auto placeholder = as_placeholder(inside, names);
    if (!placeholder) {
      text += word[at];
      continue;
    }
    text += is_doubled ? '{' + inside + '}' : value_of(*placeholder);
    at = is_doubled ? end + 1 : end;
  }
  return text;
}

// Null if it is absent.
const Json* value_for(const Placeholder& placeholder, const Json& values) {
  const Json* value = find_path(values, placeholder.name);
  const bool skips_null = placeholder.is_optional || placeholder.is_spread;
  return value != nullptr && value->is_null() && skips_null ? nullptr : value;
}

// Whether the word is the value of an option before it, and no setting of its own.
bool is_value(const std::string& word, const ScriptSpec& script) {
  const auto is_flag = [&](const Placeholder& each) { return script.flags.contains(each.name); };
  return !word.starts_with('-') && word.find('=') > word.find('{') &&
         std::ranges::none_of(placeholders_in(word, script.names), is_flag);
}

// Nothing if the word is left out.
std::optional<std::vector<std::string>> expand(const std::string& word, const ScriptSpec& script,
                                               const Json& values) {
  std::optional<std::string> absent;
  std::optional<std::string> present;
  std::size_t count = 1;
  for (const Placeholder& placeholder : placeholders_in(word, script.names)) {
    const Json* value = value_for(placeholder, values);
    if (value == nullptr) absent = placeholder.name;
    if (value != nullptr && script.names.contains(placeholder.name)) present = placeholder.name;
    if (value != nullptr && placeholder.is_spread && value->is_array()) count = value->size();
  }
  if (absent && present) {
    throw Error(fmt::format(
        "some trials have no {{{}}}, and leaving out the word \"{}\" would lose {{{}}} too. Give "
        "each a word of its own.",
        printable(*absent), printable(word), printable(*present)));
  }
  if (absent) return std::nullopt;
  std::vector<std::string> words(count);
  for (std::size_t item = 0; item < count; ++item) {
    words[item] = replace_placeholders(word, script.names, [&](const Placeholder& placeholder) {
      const Json& value = *value_for(placeholder, values);
      if (!placeholder.is_spread || !value.is_array())
        return as_word(value, script.drawn.contains(placeholder.name));
      return as_word(value.at(item),
                     script.drawn.contains(fmt::format("{}/{}", placeholder.name, item)));
    });
  }
  return words;
}

}  // namespace

std::vector<Placeholder> placeholders_in(const std::string& word,
                                         const std::set<std::string>& names) {
  std::vector<Placeholder> found;
  replace_placeholders(word, names,
                       [&](const Placeholder& each) { return found.emplace_back(each).name; });
  return found;
}

std::vector<std::string> fill_in(const ScriptSpec& script, const Json& values) {
  std::vector<std::string> filled;
  bool follows_option = false;
  for (const std::string& word : script.words) {
    const auto words = expand(word, script, values);
    if (!words && follows_option && is_value(word, script)) filled.pop_back();
    follows_option =
        word.starts_with('-') && words == std::vector{word} && word.find('=') == std::string::npos;
    if (words) filled.insert(filled.end(), words->begin(), words->end());
  }
  return filled;
}

}  // namespace tune
