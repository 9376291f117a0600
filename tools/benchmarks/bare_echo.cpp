// The floor for results per second: processes that each send a JSON line over a socket pair and
// wait for a JSON answer, and nothing else. Usage: bare_echo WORKERS ROUND_TRIPS_EACH. Prints the
// rate.

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <iostream>
#include <vector>

#include "tune/core/descriptor.hpp"
#include "tune/core/json.hpp"

namespace {

using tune::Descriptor;
using tune::Json;

// The two sides take turns, so one read is one line. Null at the end.
Json receive(const Descriptor& socket) {
  std::array<char, 256> buffer{};
  const std::size_t count = socket.read(buffer.data(), buffer.size());
  return count == 0 ? Json() : Json::parse(std::string_view(buffer.data(), count));
}

Descriptor start_worker(long round_trips) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
    throw tune::SystemError("open a socket", errno);
  }
  const Descriptor theirs(ends[1], "a socket");
  if (::fork() != 0) return {ends[0], "a socket"};
  for (long i = 0; i < round_trips; ++i) {
    theirs.write(Json{{"type", "report"}, {"metrics", {{"score", 0.5}}}}.dump() + '\n');
    receive(theirs);
  }
  ::_exit(0);
}

void measure(long workers, long round_trips) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<Descriptor> sockets;
  std::vector<pollfd> polled;
  polled.reserve(workers);
  for (long i = 0; i < workers; ++i) {
    polled.push_back(
        {.fd = sockets.emplace_back(start_worker(round_trips)).number(), .events = POLLIN});
  }
  long answered = 0;
  while (workers > 0 && ::poll(polled.data(), polled.size(), -1) > 0) {
    for (std::size_t i = 0; i < polled.size(); ++i) {
      if (polled[i].revents == 0) continue;
      if (receive(sockets[i]).is_null()) {
        polled[i].fd = -1;
        --workers;
        ::wait(nullptr);
      } else {
        sockets[i].write(Json{{"type", "proceed"}}.dump() + '\n');
        ++answered;
      }
    }
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << static_cast<double>(answered) / seconds.count() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: bare_echo WORKERS ROUND_TRIPS_EACH");
  measure(std::stol(argv[1]), std::stol(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
