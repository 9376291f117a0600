#include "tune/execution/slurm/allocation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"

namespace tune::cluster {
namespace {

[[noreturn]] void reject_list(std::string_view part) {
  throw UsageError(fmt::format("SLURM_JOB_NODELIST: cannot read \"{}\".", printable(part)));
}

// "08-10,12". A number keeps the width of its range's first.
std::vector<std::string> expand_numbers(const std::string& ranges) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ',')) {
    const std::size_t dash = range.find('-');
    const long first = std::strtol(range.c_str(), nullptr, 10);
    const long last =
        dash == std::string::npos ? first : std::strtol(&range[dash + 1], nullptr, 10);
    if (range.find_first_not_of("0123456789-") != std::string::npos || dash == 0 || last < first ||
        last - first > 100'000) {
      reject_list(range);
    }
    for (long offset = 0; offset <= last - first; ++offset)
      numbers.push_back(fmt::format("{:0{}}", first + offset, std::min(dash, range.size())));
  }
  return numbers;
}

void expand_name(const std::string& name, std::vector<std::string>& names) {
  const std::size_t open = name.find('[');
  if (open == std::string::npos) {
    if (!name.empty()) names.push_back(name);
    return;
  }
  const std::size_t close = name.find(']', open);
  if (close == std::string::npos) reject_list(name);
  for (const std::string& number : expand_numbers(name.substr(open + 1, close - open - 1)))
    expand_name(name.substr(0, open) + number + name.substr(close + 1), names);
}

// A heterogeneous job has these variables once for each component, with a suffix.
void add_nodes_of(std::optional<int> component, std::vector<AllocatedNode>& nodes) {
  const auto variable = [&](std::string name) {
    if (component) name += fmt::format("_HET_GROUP_{}", *component);
    return environment_variable(name.c_str());
  };
  const std::vector<std::string> names = expand_host_list(variable("SLURM_JOB_NODELIST"));
  const std::vector<std::int64_t> cpus = expand_counts(variable("SLURM_JOB_CPUS_PER_NODE"));
  if (component && names.empty()) {
    throw UsageError(fmt::format(
        "this is a heterogeneous Slurm job, but SLURM_JOB_NODELIST_HET_GROUP_{} names no node. To "
        "run on this machine alone, give --cpus.",
        *component));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    nodes.push_back({.name = names[i], .job = variable("SLURM_JOB_ID"), .component = component});
    if (cpus.size() == names.size()) nodes.back().cpus = cpus[i];
  }
}

}  // namespace

std::vector<AllocatedNode> allocated_nodes() {
  std::vector<AllocatedNode> nodes;
  if (environment_variable("SLURM_JOB_ID").empty()) return nodes;
  const long components = std::strtol(environment_variable("SLURM_HET_SIZE").c_str(), nullptr, 10);
  if (components < 2) {
    add_nodes_of(std::nullopt, nodes);
    return nodes;
  }
  for (int component = 0; component < components; ++component) add_nodes_of(component, nodes);
  return nodes;
}

std::vector<std::string> expand_host_list(std::string_view list) {
  std::vector<std::string> names;
  std::string name;
  bool is_in_brackets = false;
  for (const char letter : list) {
    is_in_brackets = letter == '[' || (is_in_brackets && letter != ']');
    if (letter == ',' && !is_in_brackets) {
      expand_name(std::exchange(name, {}), names);
    } else {
      name += letter;
    }
  }
  expand_name(name, names);
  return names;
}

std::vector<std::int64_t> expand_counts(std::string_view list) {
  std::vector<std::int64_t> counts;
  for (const std::string& entry : split(list, ',')) {
    const std::size_t times = entry.find('x');
    const long repeats =
        times == std::string::npos ? 1 : std::strtol(&entry[times + 1], nullptr, 10);
    counts.insert(counts.end(), std::clamp(repeats, 0L, 100'000L),
                  std::strtol(entry.c_str(), nullptr, 10));
  }
  return counts;
}

// Of lines such as "Nodes=n[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:a100:2(IDX:0-1),gpu:t4:1(IDX:2)".
std::map<std::string, std::int64_t> gpus_by_node(const std::string& job_details,
                                                 const std::string& job) {
  std::map<std::string, std::int64_t> counts;
  std::istringstream words(job_details);
  std::vector<std::string> nodes;
  bool is_ours = false;
  for (std::string word; words >> word;) {
    // The first job of an array is shown with all the others.
    if (word.starts_with("JobId=")) is_ours = word.substr(6) == job;
    if (word.starts_with("Nodes=")) nodes = expand_host_list(word.substr(6));
    if (!is_ours || !word.starts_with("GRES=")) continue;
    for (const std::string& resource : split(word.substr(5), ',')) {
      if (!resource.starts_with("gpu:")) continue;
      const std::size_t colon = resource.rfind(':', resource.find('('));
      for (const std::string& node : nodes)
        counts[node] += std::strtol(&resource[colon + 1], nullptr, 10);
    }
  }
  return counts;
}

}  // namespace tune::cluster
