#include "tune/execution/local/cpus.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <thread>

namespace tune {
namespace {

namespace fs = std::filesystem;

// "No limit" is "max" in version 2 and -1 in version 1.
std::optional<double> quota_in(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cgroup_cpu_quota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string hierarchy;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, hierarchy, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!has_cpu && !controllers.empty()) continue;
    // In a container the mount's top may be the group itself, which the walk reaches last.
    const fs::path mount = root / "sys/fs/cgroup" / (has_cpu ? "cpu" : "");
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

double usable_cpus() {
  std::array<cpu_set_t, 8> mask{};  // one set holds only 1024 CPUs
  const double affinity = ::sched_getaffinity(0, sizeof mask, mask.data()) == 0
                              ? CPU_COUNT_S(sizeof mask, mask.data())
                              : static_cast<double>(std::thread::hardware_concurrency());
  return std::max(1.0, std::min(affinity, cgroup_cpu_quota("/").value_or(affinity)));
}

}  // namespace tune
