#include "tune/config/config_text.hpp"

#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <string>

#include "tune/core/json_text.hpp"

namespace tune {
namespace {

// RapidJSON's streams know the encodings of JSON. Unlike ICU they are only headers, which keeps the
// wheel small and portable.
std::string to_utf8(std::string_view bytes) {
  using namespace rapidjson;
  MemoryStream source(bytes.data(), bytes.size());
  AutoUTFInputStream<unsigned, MemoryStream> letters(source);
  // UTF-8 passes as it is, so that the parser can name the place of a bad byte.
  if (letters.GetType() == kUTF8) return std::string(bytes.substr(letters.HasBOM() ? 3 : 0));
  StringBuffer text;
  while (letters.Peek() != 0) {
    if (!Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(letters, text))
      throw JsonError("it is not valid Unicode. Save it as UTF-8.");
  }
  return {text.GetString(), text.GetSize()};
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
