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
    /// `next` is the number of the following result's line.
    void add_to(ScannedLine& result, std::int64_t next);

   private:
    void check_constant() const;
    std::optional<ScannedLine> line_for(const ScannedLine& result, std::int64_t next);

    ScriptSpec script_;
    ResultReader reader_;
    std::deque<ScannedLine> unused_;
    // Whether the script prints it before the result that it belongs to.
    bool comes_first_ = false;
    // Its only line so far, if that came before the first result; and whether a second result has
    // had that value.
    std::optional<ScannedLine> constant_;
    bool is_repeated_ = false;
    std::int64_t results_ = 0;
  };

  ResultReader first_;
  std::list<Further> further_;
  std::deque<ScannedLine> results_;
};

}  // namespace tune
