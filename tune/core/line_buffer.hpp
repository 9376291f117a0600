#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tune {

/// Turns bytes that arrive in pieces of any size into lines, in time linear in their number.
class LineBuffer {
 public:
  void append(std::string_view bytes) {
    bytes_.erase(0, start_);
    scanned_ -= start_;
    start_ = 0;
    bytes_.append(bytes);
  }

  /// The next whole line, without its newline. It is valid until the next `append`.
  std::optional<std::string_view> next() {
    const std::size_t end = bytes_.find('\n', scanned_);
    if (end == std::string::npos) {
      scanned_ = bytes_.size();
      return std::nullopt;
    }
    const auto line = std::string_view(bytes_).substr(start_, end - start_);
    start_ = scanned_ = end + 1;
    return line;
  }

  /// What `next` has not returned.
  [[nodiscard]] std::string_view rest() const { return std::string_view(bytes_).substr(start_); }

 private:
  std::string bytes_;
  std::size_t start_ = 0;
  std::size_t scanned_ = 0;
};

}  // namespace tune
