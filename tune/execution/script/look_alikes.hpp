#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tune/execution/script/result_scanner.hpp"

namespace tune {

/// Drops the lines that hold the metric but are no result: an echo of the script's settings, and a
/// recap such as "Best loss: 0.3". A line that might be either is held until the next one tells.
/// If no other line comes, it was the result after all.
class LookAlikes {
 public:
  /// Takes what the script was started with.
  LookAlikes(std::string metric, const std::vector<std::string>& command, const Json& config);

  /// Takes a line that holds the metric. Both return the lines that are now known to be results.
  std::vector<ScannedLine> take(ScannedLine line);
  std::vector<ScannedLine> finish();
  /// For a value from a progress bar, which a recap may repeat too.
  void note_value(const SpeltNumber& number);

 private:
  [[nodiscard]] bool is_echo(const ScannedLine& line) const;
  /// The names of the settings that the line shows with their values.
  [[nodiscard]] std::vector<std::string> settings_in(const ScannedLine& line) const;
  [[nodiscard]] bool is_needless_recap(const ScannedLine& line) const;
  [[nodiscard]] bool is_exposed_by(const ScannedLine& held, const ScannedLine& next) const;
  void note_result(const ScannedLine& line);

  std::string metric_;
  Json settings_ = Json::object();
  std::vector<ScannedLine> held_;
  // Of the results so far: the least, the greatest and the latest.
  std::vector<SpeltNumber> landmarks_;
  Label latest_label_;
  bool has_plain_result_ = false;
};

/// Gives a line the label of the heading that it is indented under, such as "Validation:".
class Headings {
 public:
  /// Takes each line of one stream.
  void apply_to(ScannedLine& line);

 private:
  std::string heading_;
  std::size_t indent_ = 0;
  bool is_next_ = false;
};

/// Recognises the source lines that Python quotes under a warning or in a traceback.
class QuotedSource {
 public:
  /// Takes each line of one stream. True if it is part of such a message.
  bool covers(const ScannedLine& line);

 private:
  bool expects_source_ = false;
};

}  // namespace tune
