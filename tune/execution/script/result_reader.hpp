#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tune/core/error.hpp"
#include "tune/execution/script/look_alikes.hpp"
#include "tune/execution/script/result_scanner.hpp"
#include "tune/execution/script/script_spec.hpp"

namespace tune {

struct OutputLine {
  std::string text;
  /// 0 for standard output, and 1 for standard error.
  std::size_t stream = 0;
  /// True if it ends with a carriage return, so that the next may overwrite it.
  bool is_redraw = false;
};

/// The script's output has two readings. The message shows the lines, and says what to write.
class AmbiguousOutput : public Error {
 public:
  using Error::Error;
};

/// Turns the output of one run of a script into results. docs/scripts.md has the rules.
class ResultReader {
 public:
  /// `command` and `config` are what the script was started with.
  ResultReader(const ScriptSpec& script, const std::vector<std::string>& command,
               const Json& config);

  /// Returns whether the line holds the metric. These three may throw an AmbiguousOutput.
  bool take(const OutputLine& output);
  /// After the last line. If the script has failed, what it was still drawing is no result.
  void finish(bool has_succeeded);
  /// The next result. Call it only once both streams have been read as far as they go: a progress
  /// bar counts only if no line of its own gives the metric.
  std::optional<ScannedLine> next();

 private:
  struct Stream {
    QuotedSource quoted;
    // The latest redraw with the metric in the line that is being drawn.
    std::optional<ScannedLine> redraw;
    // The lines since the counter last changed, merged.
    std::optional<ScannedLine> group;
  };

  void take_bar(ScannedLine line);
  void end_bar();
  void take_line(std::size_t stream, ScannedLine line);
  void take_counted(std::size_t stream, ScannedLine line);
  void end_group(std::size_t stream);
  void add_result(ScannedLine line);
  void check_labels(const ScannedLine& line);
  [[noreturn]] void refuse(const std::string& cause, const std::vector<std::string>& lines,
                           const std::string& cure) const;

  const ScriptSpec* script_;
  ResultScanner scanner_;
  LookAlikes look_alikes_;
  std::array<Stream, 2> streams_;
  std::deque<ScannedLine> ready_;

  // The latest redraw with the metric of a bar, and of a bar by another name.
  std::optional<ScannedLine> bar_;
  std::optional<ScannedLine> other_bar_;
  bool has_plain_lines_ = false;
  // With a counter: the stream that has the results, and a line with the metric before any count.
  std::optional<std::size_t> counted_stream_;
  std::optional<std::string> uncounted_;
  // The first line with each label, and the latest result.
  std::vector<std::pair<Label, std::string>> labels_;
  std::optional<ScannedLine> latest_;
};

}  // namespace tune
