#include "tune/execution/slurm/step.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/local/cpus.hpp"
#include "tune/execution/local/gpus.hpp"
#include "tune/execution/local/program.hpp"
#include "tune/execution/slurm/slurm_command.hpp"

namespace tune::cluster {
namespace {

// srun reads these as its own options.
constexpr std::array unwanted_variables{
    // They would cut the step down to one task's part of the job.
    "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_TRES_PER_TASK",
    "SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET",
    "SLURM_GRES", "SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES",
    "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU",
    "SLURM_MEM_PER_NODE", "SLURM_TRES_BIND", "SLURM_GPU_BIND", "SLURM_HOSTFILE",
    // They would put something into its channel, or take the channel away.
    "SLURM_LABELIO", "SLURM_UNBUFFEREDIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE", "SRUN_INPUT", "SRUN_OUTPUT", "SRUN_ERROR",
    // They clash with --quiet and --cpu-bind.
    "SLURM_DEBUG", "SLURM_HINT",
    // Slurm leaves the submitter's in place on a node where it manages no GPUs.
    "CUDA_VISIBLE_DEVICES"};

bool is_unwanted(std::string_view name) {
  // srun also reads each with the suffix of a heterogeneous job's component.
  const std::string_view stem =
      name.substr(0, std::min(name.find("_HET_GROUP_"), name.find("_PACK_GROUP_")));
  return std::ranges::count(unwanted_variables, stem) > 0;
}

std::vector<std::string> srun_command() {
  std::vector<std::string> srun{find_program("env", "/")};
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    if (is_unwanted(name)) srun.push_back(fmt::format("--unset={}", name));
  }
  // Slurm numbers GPUs in this order, and does not tell CUDA so.
  if (environment_variable("CUDA_DEVICE_ORDER").empty())
    srun.emplace_back("CUDA_DEVICE_ORDER=PCI_BUS_ID");
  srun.insert(srun.end(),
              {find_program("srun", "/"), "--nodes=1", "--ntasks=1", "--overlap", "--cpu-bind=none",
               "--mpi=none", "--export=ALL", "--job-name=tune-agent", "--quiet"});
  return srun;
}

// For each of the nodes. None if the job has no GPU at all.
std::vector<std::int64_t> count_gpus(LocalHost& host, const std::vector<AllocatedNode>& nodes) {
  std::map<std::string, std::map<std::string, std::int64_t>> by_job;
  std::vector<std::int64_t> counts;
  for (const AllocatedNode& node : nodes) {
    if (!by_job.contains(node.job)) {
      by_job[node.job] = gpus_by_node(
          query_slurm(host, {"scontrol", "--details", "show", "job", node.job}), node.job);
    }
    counts.push_back(by_job[node.job][node.name]);
  }
  if (std::ranges::max(counts) == 0) counts.clear();
  return counts;
}

}  // namespace

std::vector<std::vector<std::string>> steps_on(LocalHost& host,
                                               const std::vector<AllocatedNode>& nodes,
                                               bool wants_gpus,
                                               const std::vector<std::string>& program) {
  std::vector<std::string> srun;
  std::vector<std::int64_t> gpus(nodes.size());
  try {
    srun = srun_command();
    if (wants_gpus) gpus = count_gpus(host, nodes);
  } catch (const UsageError& error) {
    throw UsageError(
        fmt::format("this is a Slurm allocation, but {} To run on this machine alone, give --cpus.",
                    error.what()));
  }
  std::vector<std::vector<std::string>> steps;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    std::vector<std::string>& step = steps.emplace_back(srun);
    if (nodes[i].component) step.push_back(fmt::format("--het-group={}", *nodes[i].component));
    step.push_back("--nodelist=" + nodes[i].name);
    // Without --gpus, a step gets one task's GPUs, or asks its one node for all the job's.
    if (!gpus.empty())
      step.push_back(gpus[i] > 0 ? fmt::format("--gpus={}", gpus[i]) : "--gres=none");
    step.insert(step.end(), program.begin(), program.end());
  }
  return steps;
}

Node node_of_this_step(bool wants_gpus) {
  const double given = std::strtod(environment_variable("SLURM_CPUS_ON_NODE").c_str(), nullptr);
  Node node{.cpu = to_share(given > 0 ? given : usable_cpus())};
  // Use only the GPUs that Slurm gave this step. The others belong to other jobs.
  const std::string devices = environment_variable("CUDA_VISIBLE_DEVICES");
  if (wants_gpus && devices != "NoDevFiles") {
    node.gpus =
        declared_gpus(split(devices, ','), query_nvml(), CudaEnvironment::of_this_process());
  }
  return node;
}

}  // namespace tune::cluster
