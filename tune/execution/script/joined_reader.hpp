#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "tune/execution/script/result_reader.hpp"

namespace tune {

/// Reads a script's results, with the metrics of further objectives and constraints, which may be
/// on lines of their own. Each metric has a ResultReader, and so the same checks.
/// docs/objectives.md has the rules that join them.
class JoinedReader {
 public:
  JoinedReader(const ScriptSpec& script, const std::vector<std::string>& command,
               const Json& config);

  /// As in ResultReader. A result that lacks a metric waits for that, or for the next result.
  bool take(const OutputLine& output);
  void finish(bool has_succeeded);
  std::optional<ScannedLine> next();

  /// The one for the first objective.
  [[nodiscard]] const ResultReader& first() const { return first_; }

 private:
  class Further {
   public:
    Further(ScriptSpec own, const std::vector<std::string>& command, const Json& config)
        : script_(std::move(own)), reader_(script_, command, config) {}
    Further(const Further&) = delete;
    Further& operator=(const Further&) = delete;
    ~Further() = default;

    ResultReader& reader() { return reader_; }
    void read_on();
    /// Whether its value for `result` has been printed.
    [[nodiscard]] bool is_ready_for(const ScannedLine& result) const;
    /// Lines from the number `end` on belong to later results.
    void add_to(ScannedLine& result, std::int64_t end);
    /// After the last result of a script that has succeeded.
    void check_end() const;

   private:
    std::optional<ScannedLine> line_for(const ScannedLine& result, std::int64_t end);
    /// Throws an AmbiguousOutput unless `line` repeats the value that was used last.
    void expect_repeat(const ScannedLine& line) const;
    [[noreturn]] void refuse(const std::string& other) const;

    ScriptSpec script_;
    ResultReader reader_;
    std::deque<ScannedLine> unused_;
    // Whether the script prints it before the result that it belongs to.
    bool comes_first_ = false;
    // The latest line of its own that a result has taken, and how many such lines there have been.
    std::optional<ScannedLine> used_;
    std::int64_t lines_used_ = 0;
    // Whether a second result has had the value of its one line.
    bool is_constant_ = false;
    std::int64_t results_ = 0;
    // The latest result, if that has had no value.
    std::optional<std::string> lacking_;
  };

  [[nodiscard]] std::int64_t end_of(const ScannedLine& result);

  ResultReader first_;
  std::list<Further> further_;
  std::deque<ScannedLine> results_;
  // The numbers of the lines at which the counter has changed.
  std::deque<std::int64_t> count_starts_;
  bool has_succeeded_ = false;
};

}  // namespace tune
