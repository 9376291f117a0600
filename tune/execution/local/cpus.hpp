#pragma once

#include <filesystem>
#include <optional>

namespace tune {

/// The CPUs that this process may use, by its affinity and its cgroups' quotas; at least 1.
double usable_cpus();

/// The tightest CPU quota of this process's cgroups, version 1 or 2, and of those above them.
/// `root` stands for "/".
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace tune
