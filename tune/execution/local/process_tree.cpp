#include "tune/execution/local/process_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "tune/core/descriptor.hpp"

// The warden signals trees in a forked child, so it keeps to system calls and malloc: no streams,
// no locale, no exceptions.

namespace tune {
namespace {

using Selector = std::function<bool(const char* pid, pid_t parent, pid_t session)>;

// The processes that `is_root` selects, and all their descendants.
std::set<pid_t> find_trees(const Selector& is_root, const IsUnrelated& is_unrelated) {
  std::multimap<pid_t, pid_t> children;
  std::vector<pid_t> frontier;
  const std::unique_ptr<DIR, int (*)(DIR*)> proc(::opendir("/proc"), ::closedir);
  while (const dirent* item = proc ? ::readdir(proc.get()) : nullptr) {
    const char* name = &item->d_name[0];
    const auto pid = static_cast<pid_t>(std::strtol(name, nullptr, 10));
    if (pid <= 0 || (is_unrelated && is_unrelated(pid))) continue;
    // The line reads "pid (name) state parent group session …", and the name may hold anything.
    std::string stat = read_proc(name, "stat");
    const std::size_t name_end = stat.rfind(')');
    if (name_end == std::string::npos || name_end + 4 >= stat.size()) continue;
    char* cursor = &stat[name_end + 4];
    std::array<pid_t, 3> fields{};
    for (pid_t& field : fields) field = static_cast<pid_t>(std::strtol(cursor, &cursor, 10));
    const auto [parent, group, session] = fields;
    children.emplace(parent, pid);
    const bool is_kernel_thread = group == 0 && (parent == 2 || pid == 2);
    if (!is_kernel_thread && is_root(name, parent, session)) frontier.push_back(pid);
  }
  std::set<pid_t> found;
  while (!frontier.empty()) {
    const pid_t pid = frontier.back();
    frontier.pop_back();
    if (!found.insert(pid).second) continue;
    const auto [first, last] = children.equal_range(pid);
    for (auto child = first; child != last; ++child) frontier.push_back(child->second);
  }
  return found;
}

void signal_all(const Selector& is_root, int signal, const IsUnrelated& is_unrelated = {}) {
  // A process can fork between the search and the signal, so KILL goes on until none is new.
  std::set<pid_t> signalled;
  for (bool found_more = true; found_more;) {
    found_more = false;
    for (const pid_t pid : find_trees(is_root, is_unrelated)) {
      if (!signalled.insert(pid).second) continue;
      found_more |= ::kill(pid, signal) == 0 && signal == SIGKILL;
    }
  }
}

}  // namespace

std::string read_proc(const char* pid, const char* name) {
  const std::string path = std::string("/proc/") + pid + '/' + name;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "");
  std::string contents;
  std::array<char, 4096> buffer{};
  for (long count = 0; (count = ::read(file.number(), buffer.data(), buffer.size())) > 0;) {
    contents.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return contents;
}

void signal_trees(const std::set<pid_t>& workers, const std::set<std::string>& marks, int signal,
                  const IsUnrelated& is_unrelated) {
  const std::string assignment = std::string(worker_mark_variable) + '=';
  const auto is_marked = [&](const char* pid) {
    const std::string environment = '\0' + read_proc(pid, "environ");
    const std::size_t at = environment.find('\0' + assignment);
    if (at == std::string::npos) return false;
    const std::string mark = &environment[at + 1 + assignment.size()];
    const auto above = marks.upper_bound(mark);
    return above != marks.begin() && mark.starts_with(*std::prev(above));
  };
  signal_all([&](const char* pid, pid_t /*parent*/,
                 pid_t session) { return workers.contains(session) || is_marked(pid); },
             signal, is_unrelated);
}

void signal_descendants(int signal) {
  signal_all([self = ::getpid()](const char* /*pid*/, pid_t parent,
                                 pid_t /*session*/) { return parent == self; },
             signal);
}

Exit exit_of(int status) {
  if (!WIFSIGNALED(status)) {
    return {.cause = status == 0 ? Exit::Cause::success : Exit::Cause::error,
            .description = fmt::format("exited with status {}", WEXITSTATUS(status))};
  }
  const int signal = WTERMSIG(status);
  const std::string death = fmt::format("died of signal {} ({})", signal, ::strsignal(signal));
  if (signal != SIGKILL) return {.cause = Exit::Cause::error, .description = death};
  return {
      .cause = Exit::Cause::killed,
      .description = death + ", which is also how the system ends a process when memory runs out"};
}

}  // namespace tune
