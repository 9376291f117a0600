#include "tune/views/terminal/console.hpp"

#include <fmt/format.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <ranges>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

bool is_utf8_locale() {
  const locale_t locale = ::newlocale(LC_CTYPE_MASK, "", nullptr);
  if (locale == nullptr) return false;
  const bool is_utf8 = std::string_view(::nl_langinfo_l(CODESET, locale)) == "UTF-8";
  ::freelocale(locale);
  return is_utf8;
}

std::string painted(const Line& line, std::size_t columns, bool has_colour) {
  constexpr std::array codes{0, 1, 2, 31, 32, 36};
  std::string text;
  for (const auto& [content, ink] : line) {
    const std::string shown = fmt::format("{:.{}}", content, columns);
    columns -= std::min(width_of(content), columns);
    text += has_colour && ink != Ink::plain
                ? fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(ink)), shown)
                : shown;
  }
  return text;
}

std::string as_record(const std::vector<Line>& frame) {
  constexpr std::array inks{"plain", "bold", "faint", "red", "green", "cyan"};
  Json lines = Json::array();
  for (const Line& line : frame) {
    Json& spans = lines.emplace_back(Json::array());
    for (const auto& [text, ink] : line)
      spans.push_back(Json::array({text, inks.at(static_cast<std::size_t>(ink))}));
  }
  return '\x1e' + to_text(lines) + '\n';
}

}  // namespace

Console::Console(const Viewer& viewer)
    : viewer_(viewer),
      is_live_(viewer.is_notebook ||
               (::isatty(viewer.descriptor) != 0 && environment_variable("TERM") != "dumb")),
      has_colour_(environment_variable("NO_COLOR").empty()),
      has_unicode_(viewer.is_notebook || (is_live_ && is_utf8_locale())),
      writer_(viewer.descriptor) {}

std::optional<Screen> Console::screen() const {
  constexpr std::size_t most_backlog = 32768;
  const pid_t foreground = ::tcgetpgrp(viewer_.descriptor);
  if (!is_live_ || writer_.backlog() > most_backlog ||
      (foreground > 0 && foreground != viewer_.job))
    return std::nullopt;
  Screen screen{.has_unicode = has_unicode_};
  if (viewer_.is_notebook) screen.columns = 100;
  if (winsize size{};
      ::ioctl(viewer_.descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col * size.ws_row > 0) {
    screen.columns = size.ws_col;
    screen.rows = size.ws_row;
  }
  return screen;
}

void Console::print(const std::string& line) {
  writer_.write((drawn_rows_ > 0 ? back_to_top() + "\x1b[J" : "") + printable_lines(line) + '\n');
}

void Console::draw(const std::vector<Line>& frame, const Screen& screen) {
  if (viewer_.is_notebook) {
    writer_.write(as_record(frame));
    return;
  }
  // A terminal that was resized may have wrapped or moved the old frame, whose top is then unknown.
  const bool was_resized = std::exchange(drawn_on_, screen).value_or(screen) != screen;
  std::string text = back_to_top() + (was_resized ? "\x1b[H\x1b[J" : "");
  // Wrapping is off meanwhile, since a terminal may take a character to be wider than fmt does.
  text += "\x1b[?7l";
  for (const Line& line : frame | std::views::take(screen.rows - 1)) {
    text += painted(line, screen.columns - 1, has_colour_) + "\x1b[K\n";
    ++drawn_rows_;
  }
  writer_.write(text + "\x1b[J\x1b[?7h");
}

std::string Console::back_to_top() {
  const std::size_t rows = std::exchange(drawn_rows_, 0);
  return rows > 0 ? fmt::format("\r\x1b[{}A", rows) : "\r";
}

}  // namespace tune
