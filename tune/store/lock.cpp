#include "tune/store/lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "tune/core/text.hpp"
#include "tune/store/disk.hpp"

namespace tune {
namespace {

// An open-file-description lock: unlike flock it can be tested without taking it, and unlike a
// classic record lock it outlasts the closing of other descriptors of the file.
struct flock whole_file() {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

}  // namespace

DirectoryLock::DirectoryLock(const ExperimentDir& dir) {
  try {
    local_disk().open(dir.journal());
    journal_ = Descriptor(dir.journal(), O_RDWR);
  } catch (const SystemError& error) {
    throw UsageError(error.what());
  }
  // A controller that was killed a moment ago may not have finished dying.
  constexpr int tries = 50;
  for (int i = 0; i < tries; ++i) {
    struct flock lock = whole_file();
    const int result = ::fcntl(journal_.number(), F_OFD_SETLK, &lock);
    if (result == 0) return;
    if (errno != EAGAIN && errno != EACCES) journal_.check(result, "lock");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw UsageError(
      fmt::format("{} is in use: another controller is running it. Wait for that one, or choose "
                  "another --dir.{}",
                  dir.root().string(),
                  environment_variable("SLURM_STEP_ID").empty()
                      ? ""
                      : " In Slurm, call tune once and without srun."));
}

bool DirectoryLock::is_held(const ExperimentDir& dir) {
  const Descriptor journal(dir.journal(), O_RDONLY);
  struct flock lock = whole_file();
  return ::fcntl(journal.number(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace tune
