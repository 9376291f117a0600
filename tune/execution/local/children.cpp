#include "tune/execution/local/children.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <csignal>
#include <utility>
#include <vector>

#include "tune/execution/local/process_tree.hpp"

namespace tune {
namespace {

// It stays unreaped. 0 if there is none.
pid_t next_exited_child() {
  siginfo_t child{};
  ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
  return child.si_pid;
}

}  // namespace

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

void Children::reap() {
  std::set<pid_t> pids;
  std::vector<std::pair<std::function<void(int)>, int>> exits;
  const auto try_to_reap = [&](pid_t pid) {
    int status = 0;
    if (::waitpid(pid, &status, WNOHANG) <= 0) return;
    pids.insert(pid);
    exits.emplace_back(std::move(entries_.at(pid).on_exit), status);
  };
  pid_t exited = 0;
  while (entries_.contains(exited = next_exited_child())) try_to_reap(exited);
  // A program that calls tune::run may have an unreaped child of its own, which hides ours.
  if (exited != 0) {
    for (const auto& entry : entries_) try_to_reap(entry.first);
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
  if (sessions.empty()) return;
  signal_trees(sessions, marks, number,
               [&](pid_t pid) { return entries_.contains(pid) && !sessions.contains(pid); });
}

}  // namespace tune
