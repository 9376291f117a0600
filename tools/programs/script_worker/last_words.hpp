#pragma once

#include <string>
#include <string_view>

#include "tune/core/text.hpp"
#include "tune/execution/pool/error_text.hpp"

namespace tune {

/// What a script printed last. The line that names a GPU error or a full disk is kept too, since
/// advice or a logger's farewell often follows it.
class LastWords {
 public:
  void add(std::string_view line) {
    if (!line.empty()) last_ = line;
    if (const auto symptom = classify_error(line); symptom > symptom_) {
      symptom_ = symptom;
      cause_ = line;
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text = last_.empty() ? "" : ", after: " + printable(last_);
    if (!cause_.empty() && classify_error(text) != symptom_)
      text += "\nIt had printed: " + printable(cause_, 20'000);
    return text;
  }

 private:
  std::string last_;
  std::string cause_;
  Symptom symptom_ = Symptom::none;
};

}  // namespace tune
