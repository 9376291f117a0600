#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/views/terminal/background_writer.hpp"

namespace tune {

enum class Ink : std::uint8_t { plain, bold, faint, red, green, cyan };

/// Text that is safe for a terminal.
struct Span {
  std::string text;
  Ink ink = Ink::plain;
};
using Line = std::vector<Span>;

struct Screen {
  std::size_t columns = 80;
  std::size_t rows = 24;
  bool has_unicode = false;

  bool operator==(const Screen&) const = default;
};

/// Who reads a Console.
struct Viewer {
  int descriptor = STDERR_FILENO;
  /// Frames are drawn only while this process group is in the terminal's foreground.
  pid_t job = ::getpgrp();
  /// Whether it is the Python driver in a notebook, which draws the frames itself. Each is then one
  /// line: the byte 0x1e, and a JSON list of lines, each a list of [text, ink].
  bool is_notebook = false;
};

/// Lines of text, and below them on a terminal a frame that is redrawn in place. Between writes it
/// leaves no mode changed and no cursor hidden, so the terminal is sound however the process ends.
/// It never blocks, and ignores errors: a terminal that is stuck or gone must not affect the run.
class Console {
 public:
  explicit Console(const Viewer& viewer);

  /// Whether it is a terminal or a notebook, which can be redrawn.
  [[nodiscard]] bool is_live() const { return is_live_; }
  /// Nothing while the terminal is far behind, or this process is in its background.
  [[nodiscard]] std::optional<Screen> screen() const;

  void print(const std::string& line);
  /// Replaces the frame, cut to fit.
  void draw(const std::vector<Line>& frame, const Screen& screen);
  /// Call it before writing to the descriptor in another way.
  void flush() { writer_.flush(); }

 private:
  std::string back_to_top();

  Viewer viewer_;
  bool is_live_;
  bool has_colour_;
  bool has_unicode_;
  BackgroundWriter writer_;
  std::size_t drawn_rows_ = 0;
  std::optional<Screen> drawn_on_;
};

}  // namespace tune
