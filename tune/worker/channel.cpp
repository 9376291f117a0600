#include "tune/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace tune::worker {

void Channel::send(std::string_view line) {
  while (!line.empty()) {
    const long count =
        TEMP_FAILURE_RETRY(::send(socket_.number(), line.data(), line.size(), MSG_NOSIGNAL));
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) return;
    socket_.check(count, "write to");
    line.remove_prefix(static_cast<std::size_t>(count));
  }
}

std::optional<protocol::Envelope<protocol::Order>> Channel::receive() {
  while (true) {
    if (const auto line = lines_.next()) return protocol::decode_order(*line);
    // Poll first: the kernel wakes a blocked read needlessly when the other end reads what we sent.
    pollfd request{.fd = socket_.number(), .events = POLLIN, .revents = 0};
    ::poll(&request, 1, -1);
    std::array<char, 4096> buffer{};
    const long count = TEMP_FAILURE_RETRY(::read(socket_.number(), buffer.data(), buffer.size()));
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return std::nullopt;
    socket_.check(count, "read from");
    lines_.append({buffer.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace tune::worker
