#include "tools/programs/script_worker/script_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <pty.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tune/execution/local/process_tree.hpp"
#include "tune/execution/local/spawn.hpp"

namespace tune {
namespace {

using namespace std::chrono_literals;

// Programs hold their output back in a pipe, often to their end, when it is too late to stop them.
Ends open_terminal(const std::string& name) {
  termios raw{};
  ::cfmakeraw(&raw);
  const winsize wide{.ws_row = 50, .ws_col = 1000, .ws_xpixel = 0, .ws_ypixel = 0};
  std::array<int, 2> ends{};
  if (::openpty(ends.data(), &ends[1], nullptr, &raw, &wide) != 0) return open_pipe(name);
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  return {.ours = {ends[0], name}, .theirs = {ends[1], name}};
}

}  // namespace

ScriptProcess::ScriptProcess(const std::vector<std::string>& command,
                             const std::map<std::string, std::string>& environment,
                             bool is_foreground) {
  // Orphans then become this process's children, so that none escapes.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (const auto& [name, value] : environment) ::setenv(name.c_str(), value.c_str(), 1);
  std::vector<std::string> words = command;
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  Ends output = open_terminal("the script's output");
  Ends errors = open_pipe("the script's errors");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.theirs.number(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, errors.theirs.number(), STDERR_FILENO);
  // A group of its own, so that a script's `kill 0` spares this process.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, is_foreground ? 0 : POSIX_SPAWN_SETPGROUP);
  const int code =
      ::posix_spawnp(&pid_, arguments.front(), &actions, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) {
    throw SystemError(
        "run " + command.front() + (code == ENOEXEC ? ", which may lack a #! line" : ""), code);
  }
  streams_[0].source = std::move(output.ours);
  streams_[1].source = std::move(errors.ours);
}

ScriptProcess::~ScriptProcess() {  // NOLINT(*-exception-escape): only memory can run out
  constexpr auto grace = 2s;
  if (reap()) signal_descendants(SIGTERM);
  const auto deadline = Clock::now() + grace;
  while (reap()) {
    if (Clock::now() > deadline) signal_descendants(SIGKILL);
    read_some(1);
    lines_.clear();
  }
  read_some(0);
}

std::vector<OutputLine> ScriptProcess::next_lines() {
  // What the script has left running, such as a `tee`, may still be passing its output on.
  const auto grace = has_spoken_ ? 300ms : 2000ms;
  const auto is_open = [](const Stream& stream) { return stream.source.is_open(); };
  while (lines_.empty()) {
    const bool has_children = reap();
    const bool can_speak = std::ranges::any_of(streams_, is_open);
    if (exited_at_ && !can_speak) return {};
    const bool is_overdue = exited_at_ && Clock::now() - *exited_at_ > grace;
    if (is_overdue && has_children) signal_descendants(SIGKILL);
    read_some(can_speak ? 50 : 1);
    if (is_overdue && !has_children && lines_.empty() && Clock::now() - *exited_at_ > 2 * grace)
      return {};
  }
  // What the script wrote to one stream before these lines may not have been read yet.
  constexpr int most_rounds = 16;
  for (int round = 0; round < most_rounds && read_some(0);) ++round;
  return std::exchange(lines_, {});
}

std::optional<std::string> ScriptProcess::failure() const {
  return status_ == 0 ? std::nullopt : std::optional(exit_of(status_).description);
}

bool ScriptProcess::read_some(int timeout_ms) {
  std::array<pollfd, 2> watched{};
  std::ranges::transform(streams_, watched.begin(), [](const Stream& stream) {
    return pollfd{.fd = stream.source.number(), .events = POLLIN, .revents = 0};
  });
  if (::poll(watched.data(), watched.size(), timeout_ms) <= 0) return false;
  std::array<char, 16384> buffer{};
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    if (watched.at(i).revents == 0) continue;
    Stream& stream = streams_.at(i);
    const long count = ::read(stream.source.number(), buffer.data(), buffer.size());
    if (count > 0) {
      has_spoken_ = true;
      std::fwrite(buffer.data(), 1, static_cast<std::size_t>(count), stdout);
      std::fflush(stdout);
      take(i, {buffer.data(), static_cast<std::size_t>(count)});
    } else if (count == 0 || errno != EINTR) {  // a terminal ends with EIO
      take(i, "\n");
      stream.source = {};
    }
  }
  return true;
}

void ScriptProcess::take(std::size_t index, std::string_view bytes) {
  Stream& stream = streams_.at(index);
  // A result has to fit a message, even when it is spelt out as JSON.
  constexpr std::size_t longest = 1U << 17U;
  for (const char letter : bytes) {
    if (letter != '\n' && letter != '\r') {
      if (stream.unfinished.size() == 2 * longest) stream.unfinished.erase(0, longest);
      stream.unfinished += letter;
    } else if (!stream.unfinished.empty() || (letter == '\n' && stream.is_after_return)) {
      stream.is_after_return = letter == '\r';
      lines_.push_back({.text = std::exchange(stream.unfinished, {}),
                        .stream = index,
                        .is_redraw = stream.is_after_return});
    }
  }
}

bool ScriptProcess::reap() {
  while (true) {
    int status = 0;
    const pid_t child = ::waitpid(-1, &status, WNOHANG);
    if (child <= 0) return child == 0;
    if (child != pid_) continue;
    status_ = status;
    exited_at_ = Clock::now();
  }
}

}  // namespace tune
