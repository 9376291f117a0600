#include "tune/config/config_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <span>
#include <string>

#include "tune/core/json_text.hpp"

namespace tune {
namespace {

void append_utf8(std::string& text, std::uint32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  unsigned trailing = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>((0xFF80U >> trailing) | (code >> (6 * trailing)));
  while (trailing-- > 0) text += static_cast<char>(0x80U | ((code >> (6 * trailing)) & 0x3FU));
}

std::string from_utf16(std::string_view bytes, bool is_big_endian) {
  if (bytes.size() % 2 != 0) throw JsonError("it begins as UTF-16, but has an odd length.");
  const auto unit = [&](std::size_t at) -> std::uint32_t {
    if (at >= bytes.size()) return 0;
    const std::uint32_t first = static_cast<unsigned char>(bytes[at]);
    const std::uint32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return is_big_endian ? (first << 8U) | second : (second << 8U) | first;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    std::uint32_t code = unit(at);
    if ((code & 0xFC00U) == 0xD800U && (unit(at + 2) & 0xFC00U) == 0xDC00U) {
      at += 2;
      code = 0x10000U + ((code & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    append_utf8(text, code);
  }
  return text;
}

// JSON begins with an ASCII character, so UTF-16 without a mark shows by a zero byte.
std::string to_utf8(std::string_view bytes) {
  const bool has_two = bytes.size() >= 2;
  const bool is_big = bytes.starts_with("\xFE\xFF") || (has_two && bytes[0] == '\0');
  const bool is_little = bytes.starts_with("\xFF\xFE") || (has_two && bytes[1] == '\0');
  std::string text = is_big || is_little ? from_utf16(bytes, is_big) : std::string(bytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

// Where the string that opens at `start` ends: one past its closing quote.
std::size_t end_of_string(std::string_view text, std::size_t start) {
  std::size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return at + 1;
}

// One past the comment that opens at `start`, or `start` if none does.
std::size_t end_of_comment(std::string_view text, std::size_t start) {
  const std::string_view rest = text.substr(start);
  if (rest.starts_with("//") || rest.starts_with('#')) {
    return std::min(text.find_first_of("\r\n", start), text.size());
  }
  if (!rest.starts_with("/*")) return start;
  const std::size_t close = text.find("*/", start + 2);
  if (close != std::string_view::npos) return close + 2;
  throw JsonError(fmt::format("line {}: this comment is never closed.",
                              1 + std::ranges::count(text.substr(0, start), '\n')));
}

// Spaces take the place of comments and trailing commas, so that errors keep line and column.
void blank_extras(std::string& text) {
  std::size_t comma = std::string::npos;
  char previous = '[';
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    if (const std::size_t end = end_of_comment(text, at); end > at) {
      std::ranges::replace_if(
          std::span(text).subspan(at, end - at), [](char each) { return each != '\n'; }, ' ');
      at = end;
    } else if (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n') {
      ++at;
    } else {
      if ((letter == '}' || letter == ']') && comma != std::string::npos) text[comma] = ' ';
      const bool follows_value = previous != '[' && previous != '{' && previous != ',';
      comma = letter == ',' && follows_value ? at : std::string::npos;
      previous = letter;
      at = letter == '"' ? end_of_string(text, at) : at + 1;
    }
  }
}

}  // namespace

Json parse_config_text(std::string_view bytes, std::size_t max_depth) {
  if (bytes.size() > max_config_bytes) throw JsonError("it is larger than the limit of 16 MiB.");
  std::string text = to_utf8(bytes);
  blank_extras(text);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw JsonError("it is empty.");
  const char first = text[text.find_first_not_of(" \t\r\n")];
  if ((std::isalpha(static_cast<unsigned char>(first)) != 0 || first == '-') &&
      text.find(':') != std::string::npos) {
    throw JsonError(std::string(yaml_advice));
  }
  return parse_json(text, max_depth, LongIntegers::refused);
}

}  // namespace tune
