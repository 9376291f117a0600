#include "tune/execution/local/warden.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <set>

#include "tune/execution/local/process_tree.hpp"
#include "tune/execution/local/spawn.hpp"

namespace tune {
namespace {

// Under the controller's name and arguments, `pkill -9 -f "tune run"` would kill this too.
void take_own_name() {
  constexpr std::string_view name = "warden";
  ::prctl(PR_SET_NAME, "warden");
  // The kernel reads the command line from where it put it, which is where argv[0] begins.
  const std::string line = read_proc("self", "cmdline");
  if (line.size() <= name.size() || std::strcmp(program_invocation_name, line.c_str()) != 0) return;
  std::memset(program_invocation_name, 0, line.size());
  name.copy(program_invocation_name, name.size());
}

[[noreturn]] void keep_watch(int lifeline, const std::string& mark) {
  take_own_name();
  // The directory's lock, and any pipe whose reader waits for its end, must die with the
  // controller.
  close_descriptors(0, lifeline);
  if (::chdir("/") != 0) ::_exit(1);

  std::set<pid_t> workers;
  pid_t news = 0;
  while (TEMP_FAILURE_RETRY(::read(lifeline, &news, sizeof news)) > 0) {
    if (news > 0) workers.insert(news);
    workers.erase(-news);
  }
  signal_trees(workers, {mark}, SIGKILL);
  ::_exit(0);
}

}  // namespace

Warden::Warden(const std::string& mark) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw SystemError("start the warden", errno);
  }
  lifeline_ = Descriptor(ends[0], "the warden");
  const Descriptor far_end(ends[1], "the warden");

  // Two forks and a session of its own put it beyond a signal to this process's group or tree.
  const pid_t child = ::fork();
  if (child == 0) {
    sigset_t all{};
    ::sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
    ::setsid();
    const pid_t warden = ::fork();
    if (warden == 0) keep_watch(far_end.number(), mark);
    ::_exit(warden < 0 ? 1 : 0);
  }
  lifeline_.check(child, "start");
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
  if (status != 0) throw SystemError("start the warden", EAGAIN);
}

void Warden::tell(pid_t news) const noexcept {
  ::send(lifeline_.number(), &news, sizeof news, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace tune
