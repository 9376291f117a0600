#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tune/core/error.hpp"
#include "tune/execution/script/counted_lines.hpp"
#include "tune/execution/script/look_alikes.hpp"
#include "tune/execution/script/progress_bars.hpp"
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
  [[nodiscard]] bool is_finished() const { return is_finished_; }
  /// As in ScannedLine, of the latest line.
  [[nodiscard]] std::int64_t line_number() const { return lines_; }
  /// The counter's value on the latest line that has it, with the metric or without.
  [[nodiscard]] std::optional<double> last_count() const { return last_count_; }

  /// Whether a line of training, and not one about resuming, has had the count 0.
  [[nodiscard]] bool has_counted_zero() const { return has_counted_zero_; }

 private:
  struct Stream {
    QuotedSource quoted;
    Headings headings;
    // The latest redraw with the metric in the line that is being drawn.
    std::optional<ScannedLine> redraw;
    CountedLines counted;
  };

  void take_bar(ScannedLine line);
  void take_line(std::size_t stream, ScannedLine line);
  void take_counted(std::size_t stream, ScannedLine line);
  void take_uncounted(ScannedLine line);
  void add_counted(std::size_t stream, std::optional<ScannedLine> merged);
  void add_result(ScannedLine line);
  void check_result(const ScannedLine& result);
  void check_unread(const ScannedLine& result) const;
  void check_labels(const ScannedLine& line);
  [[noreturn]] void refuse(const std::string& cause, const std::vector<std::string>& lines,
                           const std::string& cure) const;

  const ScriptSpec* script_;
  ResultScanner scanner_;
  LookAlikes look_alikes_;
  ProgressBars bars_;
  std::array<Stream, 2> streams_;
  std::deque<ScannedLine> ready_;
  std::int64_t lines_ = 0;
  bool has_plain_lines_ = false;
  bool is_finished_ = false;

  // With a counter: the stream that has the results.
  std::optional<std::size_t> counted_stream_;
  std::optional<double> last_count_;
  bool has_counted_zero_ = false;
  bool has_counted_score_ = false;
  // Lines with the metric that have come before any count in their stream: those since the last
  // call of `next`, and the latest. They are results if the counter is in a progress bar.
  std::vector<ScannedLine> before_count_;
  std::optional<std::string> latest_before_count_;
  bool has_counted_bar_ = false;

  // A line such as "valid loss 0.9", which is in no form that makes a result.
  std::optional<std::string> unread_validation_;
  // The first line with each label, and the latest result.
  std::vector<std::pair<Label, std::string>> labels_;
  std::optional<ScannedLine> latest_;
};

}  // namespace tune
