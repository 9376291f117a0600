#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tune/core/line_buffer.hpp"
#include "tune/protocol/messages.hpp"

namespace tune {

/// Turns the bytes from one worker into messages. It throws an Error, which completes "the
/// worker …", if the worker breaks the protocol or floods it.
class Inbox {
 public:
  void append(std::string_view bytes) { lines_.append(bytes); }

  /// The worker's first line, once it is whole.
  std::optional<protocol::Hello> take_hello();

  /// The whole messages that belong to `attempts`. Late ones, of other attempts, are dropped.
  std::vector<protocol::Envelope<protocol::Message>> take(
      std::span<const protocol::AttemptId> attempts);

 private:
  std::optional<std::string_view> next_line();

  LineBuffer lines_;
  // Lines since the last one that made progress.
  std::size_t idle_lines_ = 0;
};

}  // namespace tune
