#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>

#include "tune/core/descriptor.hpp"

namespace tune {

/// A TCP port that the kernel gives to nobody else while this lives. Nothing listens on it here: a
/// worker may, if it sets SO_REUSEADDR, as torch.distributed does.
class ReservedPort {
 public:
  ReservedPort() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "a port for a group") {
    const int number = socket_.number();
    const int yes = 1;
    socklen_t size = sizeof address_;
    auto* address = reinterpret_cast<sockaddr*>(&address_);
    socket_.check(number, "reserve");
    socket_.check(::bind(number, address, size), "reserve");
    // Only now, or the port chosen might be one that others share in this way.
    socket_.check(::setsockopt(number, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes), "reserve");
    socket_.check(::getsockname(number, address, &size), "reserve");
  }

  [[nodiscard]] std::int64_t number() const { return ntohs(address_.sin_port); }

 private:
  Descriptor socket_;
  sockaddr_in address_{.sin_family = AF_INET};
};

}  // namespace tune
