#include "tune/execution/local/local_host.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <csignal>
#include <future>
#include <list>
#include <utility>

#include "tune/execution/local/local_process.hpp"
#include "tune/execution/local/running_clock.hpp"
#include "tune/execution/local/warden.hpp"

namespace tune {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

// Restores the caller's signal handlers when it is destroyed. Until then SIGPIPE and SIGXFSZ are
// ignored, so that those writes fail with an error.
class SignalScope {
 public:
  SignalScope() {
    for (auto& [signal, action] : saved_) ::sigaction(signal, nullptr, &action);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);
  }
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope() {
    for (const auto& [signal, action] : saved_) ::sigaction(signal, &action, nullptr);
  }

 private:
  std::array<std::pair<int, struct sigaction>, 6> saved_{
      {{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}, {SIGCHLD, {}}, {SIGPIPE, {}}, {SIGXFSZ, {}}}};
};

class AsioHost final : public LocalHost {
 public:
  [[nodiscard]] double now() const override { return clock_.now(); }

  void after(double seconds, Task task) override {
    constexpr double longest_s = 1e9;  // keeps the clock's nanoseconds from overflowing
    const std::chrono::duration<double> delay(std::min(seconds, longest_s));
    const auto timer = std::make_shared<asio::steady_timer>(
        context_, std::chrono::duration_cast<Clock::duration>(delay));
    timer->async_wait([timer, task = std::move(task)](boost::system::error_code error) {
      if (!error) task();
    });
  }

  void soon(Task task) override { asio::post(context_, std::move(task)); }

  // A thread for each job: they are few, and the journal's sync must never queue behind the
  // checksum of a large checkpoint.
  void in_background(Task work, Task done) override {
    const auto job = jobs_.emplace(jobs_.end());
    *job =
        std::async(std::launch::async, [this, job, work = std::move(work), done = std::move(done)] {
          std::exception_ptr thrown;
          try {
            work();
          } catch (...) {
            thrown = std::current_exception();
          }
          asio::post(context_, [this, job, done, thrown] {
            jobs_.erase(job);
            if (thrown) std::rethrow_exception(thrown);
            done();
          });
        });
  }

  std::unique_ptr<Process> launch(const Launch& launch, ProcessEvents events) override {
    return launch_local_process({.context = context_,
                                 .children = children_,
                                 .warden = &warden_,
                                 .mark = next_mark(),
                                 .address = address_},
                                launch, std::move(events));
  }

  std::unique_ptr<Process> launch_piped(const std::vector<std::string>& command,
                                        ProcessEvents events) override {
    return launch_local_process({.context = context_, .children = children_, .mark = next_mark()},
                                {.command = command, .working_dir = "."}, std::move(events));
  }

  void on_input(int descriptor, std::function<void(std::string_view)> handler) override {
    if (!input_.is_open()) input_.assign(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    input_bytes_.resize(65536);

    input_.async_read_some(asio::buffer(input_bytes_),
                           [this, descriptor, handler = std::move(handler)](
                               boost::system::error_code error, std::size_t count) {
                             handler({input_bytes_.data(), count});
                             if (!error) on_input(descriptor, handler);
                           });
  }

  void set_address(std::string address) override { address_ = std::move(address); }

  void on_interrupt(std::function<void(int)> handler) override {
    signals_.add(SIGINT);
    signals_.add(SIGTERM);
    // Under nohup the run is meant to outlast its terminal.
    struct sigaction hang_up{};
    ::sigaction(SIGHUP, nullptr, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) signals_.add(SIGHUP);
    await_signal(std::move(handler), -1);
  }

  void on_stop_request(std::function<void()> handler) override {
    stop_request_.add(SIGUSR1);
    stop_request_.async_wait(
        [handler = std::move(handler)](boost::system::error_code error, int /*signal*/) {
          if (!error) handler();
        });
  }

  void run() override {
    context_.restart();
    context_.run();
  }
  void stop() override { context_.stop(); }

 private:
  std::string next_mark() { return fmt::format("{}{}.", mark_, launched_++); }

  void await_signal(std::function<void(int)> handler, double previous_at) {
    signals_.async_wait([this, handler = std::move(handler), previous_at](
                            boost::system::error_code error, int signal) {
      if (error) return;
      // `timeout` and some shells signal both the process and its group: that is one request.
      constexpr double echo_s = 0.02;
      const bool is_echo = now() - previous_at < echo_s;
      if (!is_echo) handler(signal);
      await_signal(handler, is_echo ? previous_at : now());
    });
  }

  SignalScope signal_scope_;
  std::string mark_ = fmt::format("{}.{}.", ::getpid(), Clock::now().time_since_epoch().count());
  std::int64_t launched_ = 0;
  std::string address_ = "127.0.0.1";
  Warden warden_{mark_};
  RunningClock clock_;  // after the warden, which forks while there is one thread
  std::vector<char> input_bytes_;
  asio::io_context context_{1};
  asio::signal_set signals_{context_};
  asio::signal_set stop_request_{context_};
  asio::posix::stream_descriptor input_{context_};
  // The threads are joined while the context that they post to still lives, and the children are
  // killed before that.
  std::list<std::future<void>> jobs_;
  Children children_{context_, warden_};
};

}  // namespace

std::unique_ptr<LocalHost> LocalHost::create() { return std::make_unique<AsioHost>(); }

}  // namespace tune
