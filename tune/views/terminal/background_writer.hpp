#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace tune {

/// Writes to a descriptor on a thread of its own, so that a terminal or pipe that nobody reads
/// cannot block the caller. Errors are ignored, and so is text while 1 MiB is already waiting.
class BackgroundWriter {
 public:
  explicit BackgroundWriter(int descriptor) : descriptor_(descriptor) {}
  BackgroundWriter(const BackgroundWriter&) = delete;
  BackgroundWriter& operator=(const BackgroundWriter&) = delete;
  /// Flushes. A thread that is still blocked then is left behind.
  ~BackgroundWriter();

  void write(std::string_view bytes);
  /// The bytes that are not yet written.
  [[nodiscard]] std::size_t backlog() const;
  /// Waits until all is written, or until the reader has taken nothing for a second.
  void flush();

 private:
  struct Shared;

  int descriptor_;
  // Null until the first write.
  std::shared_ptr<Shared> shared_;
};

}  // namespace tune
