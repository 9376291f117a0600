#include "tune/cluster/slurm.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <iostream>
#include <optional>
#include <sstream>
#include <utility>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"
#include "tune/pool/cpus.hpp"
#include "tune/pool/gpus.hpp"
#include "tune/pool/process_tree.hpp"
#include "tune/pool/program.hpp"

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

}  // namespace

std::vector<std::string> allocated_nodes() {
  if (environment_variable("SLURM_JOB_ID").empty()) return {};
  return expand_host_list(environment_variable("SLURM_JOB_NODELIST"));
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

std::string ask_slurm(LocalHost& host, std::vector<std::string> command) {
  const std::string name = command.front();
  command.front() = find_program(name, ".");
  std::string output;
  std::string complaints;
  std::optional<std::string> ending;
  const auto process =
      host.launch_piped(command, {.on_input = [&](std::string_view bytes) { output += bytes; },
                                  .on_output = [&](std::string_view bytes) { complaints += bytes; },
                                  .on_exit =
                                      [&](const std::string& how) {
                                        ending = how;
                                        host.stop();
                                      }});
  process->hang_up();
  while (!ending) host.run();
  if (ending != describe_exit(0)) {
    complaints.erase(complaints.find_last_not_of('\n') + 1);
    throw UsageError(
        fmt::format("{} {}.{}{}", name, *ending, complaints.empty() ? "" : "\n", complaints));
  }
  std::cerr << complaints;
  return output;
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

std::vector<std::vector<std::string>> steps_on(LocalHost& host,
                                               const std::vector<std::string>& nodes,
                                               bool wants_gpus,
                                               const std::vector<std::string>& program) {
  std::vector<std::string> srun{find_program("env", "/")};
  // srun takes these as its own options, which would cut the step down to one task's part, or put
  // something into its channel.
  for (const char* name : {"SLURM_CPUS_PER_TASK",
                           "SRUN_CPUS_PER_TASK",
                           "SLURM_CPUS_PER_GPU",
                           "SLURM_TRES_PER_TASK",
                           "SLURM_GPUS",
                           "SLURM_GPUS_PER_NODE",
                           "SLURM_GPUS_PER_TASK",
                           "SLURM_NTASKS_PER_NODE",
                           "SLURM_NTASKS_PER_GPU",
                           "SLURM_EXACT",
                           "SLURM_EXCLUSIVE",
                           "SLURM_LABELIO",
                           "SLURM_UNBUFFEREDIO",
                           "SLURM_STDINMODE",
                           "SLURM_STDOUTMODE",
                           "SLURM_STDERRMODE",
                           "SLURM_HOSTFILE",
                           "SLURM_MEM_PER_CPU",
                           "SLURM_MEM_PER_GPU",
                           "SLURM_MEM_PER_NODE",
                           "SLURM_TRES_BIND",
                           "SLURM_GPU_BIND",
                           "SLURM_GRES",
                           "SLURM_GPUS_PER_SOCKET",
                           "SLURM_NTASKS_PER_TRES",
                           "SRUN_INPUT",
                           "SRUN_OUTPUT",
                           "SRUN_ERROR"}) {
    srun.push_back(fmt::format("--unset={}", name));
  }
  // Slurm numbers GPUs in this order, and does not tell CUDA so.
  if (environment_variable("CUDA_DEVICE_ORDER").empty())
    srun.emplace_back("CUDA_DEVICE_ORDER=PCI_BUS_ID");
  // Left to itself, a step gets one task's GPUs, or asks its one node for all the job's.
  std::map<std::string, std::int64_t> gpus;
  try {
    srun.push_back(find_program("srun", "/"));
    const std::string job = environment_variable("SLURM_JOB_ID");
    if (wants_gpus)
      gpus = gpus_by_node(ask_slurm(host, {"scontrol", "--details", "show", "job", job}), job);
  } catch (const UsageError& error) {
    throw UsageError(
        fmt::format("this is a Slurm allocation, but {} To run on this machine alone, give --cpus.",
                    error.what()));
  }
  srun.insert(srun.end(), {"--nodes=1", "--ntasks=1", "--overlap", "--cpu-bind=none", "--mpi=none",
                           "--export=ALL", "--job-name=tune-agent", "--quiet"});
  std::vector<std::vector<std::string>> steps;
  for (const std::string& node : nodes) {
    std::vector<std::string>& step = steps.emplace_back(srun);
    step.push_back("--nodelist=" + node);
    if (!wants_gpus || !gpus.empty())
      step.push_back(gpus[node] > 0 ? fmt::format("--gpus={}", gpus[node]) : "--gres=none");
    step.insert(step.end(), program.begin(), program.end());
  }
  return steps;
}

Node node_of_this_step(bool wants_gpus) {
  const double given = std::strtod(environment_variable("SLURM_CPUS_ON_NODE").c_str(), nullptr);
  Node node{.cpu = to_share(given > 0 ? given : usable_cpus())};
  // Slurm's word is taken for its GPUs: those that it did not give are other jobs'.
  const std::string devices = environment_variable("CUDA_VISIBLE_DEVICES");
  if (wants_gpus && devices != "NoDevFiles") {
    node.gpus =
        declared_gpus(split(devices, ','), query_nvml(), CudaEnvironment::of_this_process());
  }
  return node;
}

}  // namespace tune::cluster
