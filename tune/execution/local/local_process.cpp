#include "tune/execution/local/local_process.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <csignal>
#include <cstring>
#include <deque>
#include <optional>
#include <thread>
#include <utility>

#include "tune/execution/local/process_tree.hpp"
#include "tune/execution/local/reserved_port.hpp"
#include "tune/execution/local/spawn.hpp"
#include "tune/protocol/messages.hpp"

namespace tune {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

constexpr int socket_number = 3;

// These give the place of tune's own process among Slurm's tasks. Lightning, JAX and others would
// take them for the worker's, and believe them before RANK and WORLD_SIZE.
bool describes_slurm_task(std::string_view variable) {
  constexpr std::array names{"SLURM_PROCID", "SLURM_LOCALID",         "SLURM_NODEID",
                             "SLURM_GTIDS",  "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS",
                             "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"};
  return std::ranges::count(names, variable) > 0;
}

std::vector<std::string> environment_for(const Launch& launch, const std::string& mark,
                                         bool is_piped) {
  auto variables = launch.environment;
  if (!is_piped) {
    variables[protocol::descriptor_variable] = std::to_string(socket_number);
    variables[worker_mark_variable] = mark;
  }
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!variables.contains(name) && (is_piped || !describes_slurm_task(name)))
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

// The state that Asio's pending handlers share with the LocalProcess. After `abandon`, they deliver
// no events.
class Child : public std::enable_shared_from_this<Child> {
 public:
  Child(const LaunchContext& launch_context, ProcessEvents events)
      : children_(&launch_context.children),
        warden_(launch_context.warden),
        mark_(launch_context.mark),
        events_(std::move(events)),
        socket_(launch_context.context),
        output_(launch_context.context) {}

  void lead_group(Launch& launch, const std::string& host) {
    const std::int64_t port = port_.emplace().number();
    const std::string address = launch.environment.try_emplace("MASTER_ADDR", host).first->second;
    launch.environment["MASTER_PORT"] = std::to_string(port);
    asio::post(socket_.get_executor(), [self = shared_from_this(), address, port] {
      if (!self->is_abandoned_) self->events_.on_address(address, port);
    });
  }

  void start(const Launch& launch) {
    Ends socket = open_socket_pair("a worker's socket");
    Ends output = open_pipe("a worker's output");
    const int talk = socket.theirs.number();
    const int log = output.theirs.number();
    std::array descriptors{is_piped() ? talk : -1, is_piped() ? talk : log, log, talk};
    if (launch.is_foreground) descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, talk};
    pid_ = spawn({.command = launch.command,
                  .environment = environment_for(launch, mark_, is_piped()),
                  .working_dir = launch.working_dir,
                  .descriptors = descriptors,
                  .is_foreground = launch.is_foreground});
    children_->add(pid_, mark_, [self = shared_from_this()](int status) { self->on_exit(status); });
    if (!is_piped()) warden_->watch(pid_);

    socket_.assign(asio::local::stream_protocol(), socket.ours.release());
    socket_.non_blocking(true);
    output_.assign(output.ours.release());
    output_.non_blocking(true);
    await_input();
    await_output();
  }

  void report_failed_start(const std::string& cause) {
    has_exited_ = true;
    asio::post(socket_.get_executor(), [self = shared_from_this(), cause] {
      if (!self->is_abandoned_) self->events_.on_exit({.description = "failed (" + cause + ')'});
    });
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

  bool send(std::string line) {
    // A worker has an order for each of its lanes at a time, and at most 1,024 lanes.
    constexpr std::size_t most_unsent = 4096;
    if (unsent_.empty()) {
      error_code error;
      const std::size_t sent = socket_.write_some(asio::buffer(line), error);
      // Any other error means that it is dying, and its exit will say so.
      if (sent == line.size() || (error && error != asio::error::would_block)) return true;
      line.erase(0, sent);
    }
    if (unsent_.size() == most_unsent) return false;
    unsent_.push_back(std::move(line));
    if (unsent_.size() == 1) write_unsent();
    return true;
  }

  void write_unsent() {
    asio::async_write(socket_, asio::buffer(unsent_.front()),
                      [self = shared_from_this()](error_code /*error*/, std::size_t /*count*/) {
                        self->unsent_.pop_front();
                        if (!self->unsent_.empty()) self->write_unsent();
                      });
  }

  void drain_output() { drain(output_.native_handle(), events_.on_output); }

  void hang_up() { ::shutdown(socket_.native_handle(), SHUT_WR); }

  void kill(int signal) const {
    if (!has_exited_) children_->signal(pid_, signal);
  }

  void abandon() noexcept {  // NOLINT(*-exception-escape): only memory can run out
    is_abandoned_ = true;
    error_code ignored;
    if (!has_exited_ && is_piped()) let_exit();
    kill(SIGKILL);
    std::ignore = socket_.close(ignored);
    std::ignore = output_.close(ignored);
  }

 private:
  [[nodiscard]] bool is_piped() const { return warden_ == nullptr; }

  // For srun: KILL would leave its remote step running, so give it 3 s to exit.
  void let_exit() noexcept {
    hang_up();
    const auto is_running = [this] {
      siginfo_t exit{};
      return ::waitid(P_PID, pid_, &exit, WEXITED | WNOHANG | WNOWAIT) == 0 && exit.si_pid == 0;
    };
    for (int waited_ms = 0; waited_ms < 3000 && is_running(); ++waited_ms) {
      if (waited_ms == 2000) ::kill(pid_, SIGTERM);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  // Reads wait for readiness and then go straight to the descriptor, so no byte is ever held in a
  // pending handler where `drain` could overtake it.
  void await_input() {
    socket_.async_wait(asio::socket_base::wait_read, [self = shared_from_this()](error_code error) {
      if (error || self->is_abandoned_) return;
      if (read_once(self->socket_.native_handle(), self->events_.on_input)) {
        self->await_input();
      } else {
        self->events_.on_input({});
      }
    });
  }

  void await_output() {
    output_.async_wait(asio::posix::descriptor_base::wait_read,
                       [self = shared_from_this()](error_code error) {
                         if (error || self->is_abandoned_) return;
                         if (read_once(self->output_.native_handle(), self->events_.on_output)) {
                           self->await_output();
                         }
                       });
  }

  // False at the end of the stream.
  static bool read_once(int source, const std::function<void(std::string_view)>& deliver) {
    std::array<char, buffer_size> buffer;  // NOLINT(*-member-init): read fills what is used
    const long count = ::read(source, buffer.data(), buffer.size());
    if (count > 0) deliver({buffer.data(), static_cast<std::size_t>(count)});
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
  }

  // Only what is there now, so that a process that never stops writing cannot hold the loop.
  static void drain(int source, const std::function<void(std::string_view)>& deliver) {
    int waiting = 0;
    ::ioctl(source, FIONREAD, &waiting);
    while (waiting > 0 && read_once(source, deliver)) waiting -= buffer_size;
  }

  void on_exit(int status) {
    has_exited_ = true;
    if (is_abandoned_) return;
    events_.on_input({});  // first, so that its last words cannot get it lent to another trial
    drain(socket_.native_handle(), events_.on_input);
    drain_output();
    events_.on_exit(exit_of(status));
  }

  static constexpr int buffer_size = 65536;

  Children* children_;
  const Warden* warden_;
  std::string mark_;
  ProcessEvents events_;
  asio::local::stream_protocol::socket socket_;
  asio::posix::stream_descriptor output_;
  std::optional<ReservedPort> port_;
  pid_t pid_ = 0;
  std::deque<std::string> unsent_;
  bool has_exited_ = false;
  bool is_abandoned_ = false;
};

class LocalProcess final : public Process {
 public:
  explicit LocalProcess(std::shared_ptr<Child> child) : child_(std::move(child)) {}
  LocalProcess(const LocalProcess&) = delete;
  LocalProcess& operator=(const LocalProcess&) = delete;
  ~LocalProcess() override { child_->abandon(); }

  [[nodiscard]] std::int64_t pid() const override { return child_->pid(); }
  bool send(std::string line) override { return child_->send(std::move(line)); }
  void drain_output() override { child_->drain_output(); }
  void hang_up() override { child_->hang_up(); }
  void kill(bool is_forced) override { child_->kill(is_forced ? SIGKILL : SIGTERM); }

 private:
  std::shared_ptr<Child> child_;
};

}  // namespace

std::unique_ptr<Process> launch_local_process(const LaunchContext& launch_context, Launch launch,
                                              ProcessEvents events) {
  auto child = std::make_shared<Child>(launch_context, std::move(events));
  try {
    if (launch.leads_group) child->lead_group(launch, launch_context.address);
    child->start(launch);
  } catch (const SystemError& error) {
    child->report_failed_start(error.what());
  }
  return std::make_unique<LocalProcess>(std::move(child));
}

}  // namespace tune
