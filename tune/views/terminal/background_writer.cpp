#include "tune/views/terminal/background_writer.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <string>
#include <thread>

namespace tune {

struct BackgroundWriter::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::string unwritten;
  bool is_closed = false;
  std::thread thread;

  void write_until_closed(int descriptor) {
    // A reader that has gone is an error to ignore, not the end of the process. And the event
    // loop's signal handler must not run here, since this thread outlives the pipe that it writes
    // to.
    sigset_t signals{};
    ::sigemptyset(&signals);
    for (const int signal : {SIGPIPE, SIGXFSZ, SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1})
      ::sigaddset(&signals, signal);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return is_closed || !unwritten.empty(); });
      if (unwritten.empty()) return;
      const std::string piece = unwritten.substr(0, 16384);
      lock.unlock();
      const long count = TEMP_FAILURE_RETRY(::write(descriptor, piece.data(), piece.size()));
      const bool must_wait = count < 0 && errno == EAGAIN;
      if (pollfd room{.fd = descriptor, .events = POLLOUT}; must_wait) ::poll(&room, 1, -1);
      lock.lock();
      if (!must_wait)
        unwritten.erase(0, count > 0 ? static_cast<std::size_t>(count) : piece.size());
      changed.notify_all();
    }
  }
};

BackgroundWriter::~BackgroundWriter() {
  if (!shared_) return;
  flush();
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->is_closed = true;
  }
  shared_->changed.notify_all();
  backlog() == 0 ? shared_->thread.join() : shared_->thread.detach();
}

void BackgroundWriter::write(std::string_view bytes) {
  if (!shared_) {
    shared_ = std::make_shared<Shared>();
    shared_->thread = std::thread(&Shared::write_until_closed, shared_, descriptor_);
  }
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->unwritten.size() < (1U << 20U)) shared_->unwritten += bytes;
  shared_->changed.notify_all();
}

std::size_t BackgroundWriter::backlog() const {
  if (!shared_) return 0;
  const std::scoped_lock lock(shared_->mutex);
  return shared_->unwritten.size();
}

void BackgroundWriter::flush() {
  if (!shared_) return;
  std::unique_lock lock(shared_->mutex);
  const std::string& unwritten = shared_->unwritten;
  for (std::size_t left = unwritten.size(); left > 0; left = unwritten.size()) {
    if (!shared_->changed.wait_for(lock, std::chrono::seconds(1),
                                   [&] { return unwritten.size() < left; }))
      return;
  }
}

}  // namespace tune
