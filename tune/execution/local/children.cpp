#include "tune/execution/local/children.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <csignal>
#include <utility>
#include <vector>

#include "tune/execution/local/process_tree.hpp"

namespace tune {

Children::Children(boost::asio::io_context& context, const Warden& warden)
    : warden_(&warden), exits_(context) {
  exits_.add(SIGCHLD, boost::asio::signal_set::flags::restart);
  await_exits();
}

Children::~Children() {  // NOLINT(*-exception-escape): only memory can run out
  std::set<pid_t> pids;
  for (const auto& entry : entries_) pids.insert(entry.first);
  signal_now(pids, SIGKILL);
  for (const pid_t pid : pids) {
    ::kill(pid, SIGKILL);  // in case /proc hides it
    TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0));
    warden_->forget(pid);
  }
}

void Children::add(pid_t pid, std::string mark, std::function<void(int status)> on_exit) {
  entries_[pid] = {.mark = std::move(mark), .on_exit = std::move(on_exit)};
}

void Children::signal(pid_t pid, int number) {
  if (to_signal_.empty()) {
    boost::asio::post(exits_.get_executor(), [this] {
      for (const auto& [each, pids] : std::exchange(to_signal_, {})) signal_now(pids, each);
    });
  }
  to_signal_[number].insert(pid);
}

void Children::await_exits() {
  exits_.async_wait([this](boost::system::error_code error, int /*signal*/) {
    if (error) return;
    await_exits();
    reap();
  });
}

// Child by child, since a program that calls tune::run may have children of its own.
void Children::reap() {
  std::set<pid_t> pids;
  std::vector<std::pair<std::function<void(int)>, int>> exits;
  if (siginfo_t any{};
      ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0 && any.si_pid == 0)
    return;
  for (auto& [pid, entry] : entries_) {
    int status = 0;
    if (::waitpid(pid, &status, WNOHANG) == 0) continue;
    pids.insert(pid);
    exits.emplace_back(std::move(entry.on_exit), status);
  }
  signal_now(pids, SIGKILL);
  for (const pid_t pid : pids) {
    entries_.erase(pid);
    warden_->forget(pid);
  }
  for (const auto& [on_exit, status] : exits) on_exit(status);
}

void Children::signal_now(const std::set<pid_t>& pids, int number) const {
  std::set<pid_t> sessions;
  std::set<std::string> marks;
  for (const pid_t pid : pids) {
    const auto entry = entries_.find(pid);
    if (entry == entries_.end()) continue;
    sessions.insert(pid);
    marks.insert(entry->second.mark);
  }
  if (!sessions.empty()) signal_trees(sessions, marks, number);
}

}  // namespace tune
