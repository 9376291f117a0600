#include "tune/execution/local/mps.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

// A daemon that was killed leaves its socket behind. Connecting with a datagram socket tells the
// two apart without reaching the daemon: the kernel objects to the type only if someone listens.
bool is_listening(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor probe(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "a socket");
  return ::connect(probe.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
         errno == EPROTOTYPE;
}

}  // namespace

std::optional<MpsDaemon> find_mps_daemon() {
  std::filesystem::path folder = environment_variable("CUDA_MPS_PIPE_DIRECTORY");
  if (folder.empty()) folder = "/tmp/nvidia-mps";
  if (!is_listening(folder / "control")) return std::nullopt;

  MpsDaemon daemon;
  long pid = 0;
  std::ifstream(folder / "nvidia-cuda-mps-control.pid") >> pid;
  std::ifstream environment("/proc/" + std::to_string(pid) + "/environ");
  constexpr std::string_view name = "CUDA_VISIBLE_DEVICES=";
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(name)) daemon.visible_devices = entry.substr(name.size());
  }
  return daemon;
}

}  // namespace tune
