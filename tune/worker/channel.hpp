#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/core/line_buffer.hpp"
#include "tune/protocol/messages.hpp"

namespace tune::worker {

/// The worker's end of its socket to the pool. It blocks.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// Ignores a closed socket. The next `receive` reports that.
  void send(std::string_view line);

  /// Nothing once the pool has closed its end.
  std::optional<protocol::Envelope<protocol::Order>> receive();

 private:
  Descriptor socket_;
  LineBuffer lines_;
};

}  // namespace tune::worker
