#include "tune/execution/local/spawn.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace tune {
namespace {

constexpr int first_unused = std::tuple_size_v<decltype(Spawn::descriptors)>;

Ends own_ends(int status, const std::array<int, 2>& numbers, const std::string& name) {
  if (status != 0) throw SystemError("open " + name, errno);
  const Descriptor low(numbers[1], name);
  // Above the numbers that the child moves its descriptors to, so that no move clobbers another.
  Ends ends{.ours = Descriptor(numbers[0], name),
            .theirs = Descriptor(::fcntl(low.number(), F_DUPFD_CLOEXEC, first_unused), name)};
  ends.theirs.check(ends.theirs.number(), "open");
  return ends;
}

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it must take no lock that another thread may have held.
bool set_up_child(const Spawn& request) {
  // Ignored signals stay ignored across exec, so reset those that the controller ignores.
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE, SIGXFSZ}) ::signal(signal, SIG_DFL);
  for (int number = 0; const int given : request.descriptors) {
    if (::dup2(given < 0 ? ::open("/dev/null", O_RDWR) : given, number++) < 0) return false;
  }
  return (request.is_foreground || ::setsid() >= 0) && ::chdir(request.working_dir.c_str()) == 0;
}

}  // namespace

Ends open_pipe(const std::string& name) {
  std::array<int, 2> numbers{};
  return own_ends(::pipe2(numbers.data(), O_CLOEXEC), numbers, name);
}

Ends open_socket_pair(const std::string& name) {
  std::array<int, 2> numbers{};
  return own_ends(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, numbers.data()), numbers,
                  name);
}

pid_t spawn(const Spawn& request) {
  const std::vector<char*> command = pointers_to(request.command);
  const std::vector<char*> environment = pointers_to(request.environment);
  // An exec closes this pipe. A child that fails writes its errno there.
  Ends failure = open_pipe("a pipe");
  const pid_t child = ::fork();
  if (child == 0) {
    if (set_up_child(request)) {
      close_descriptors(first_unused, failure.theirs.number());
      ::execve(command.front(), command.data(), environment.data());
    }
    const int error = errno;
    ::_exit(::write(failure.theirs.number(), &error, sizeof error) < 0 ? 2 : 1);
  }
  int error = errno;
  if (child > 0) {
    failure.theirs = Descriptor();
    if (TEMP_FAILURE_RETRY(::read(failure.ours.number(), &error, sizeof error)) <= 0) return child;
    TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
  }
  throw SystemError("run " + request.command.front(), error);
}

void close_descriptors(int first, int kept) {
  if (kept > first) ::syscall(SYS_close_range, first, kept - 1, 0);
  if (::syscall(SYS_close_range, kept + 1, ~0U, 0) == 0) return;
  // Before Linux 5.9. It makes starting N workers cost N².
  DIR* open_files = ::opendir("/proc/self/fd");
  if (open_files == nullptr) ::_exit(1);
  while (const dirent* entry = ::readdir(open_files)) {
    const char* name = &entry->d_name[0];
    const int number = *name == '.' ? -1 : static_cast<int>(std::strtol(name, nullptr, 10));
    if (number >= first && number != kept && number != ::dirfd(open_files)) ::close(number);
  }
  ::closedir(open_files);
}

}  // namespace tune
