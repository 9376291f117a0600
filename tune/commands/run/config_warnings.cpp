#include "tune/commands/run/config_warnings.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "tune/config/script_reader.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/allocator.hpp"

namespace tune {

std::vector<std::string> find_warnings(const Experiment& experiment, std::int64_t slots,
                                       const Capacity& capacity, const RunOptions& options) {
  std::vector<std::string> warnings = experiment.problem.scheduler.warnings;
  Resources request = experiment.resources;
  if (!request.wants_gpu()) {
    if (options.gpus && !options.gpus->empty()) {
      warnings.emplace_back(
          "--gpus has no effect: trials ask for none. Set resources_per_trial.gpu.");
    }
    return warnings;
  }
  const auto has_exclusive_gpu = [](const Node& node) {
    return std::ranges::count(node.gpus, GpuSharing::exclusive, &Gpu::sharing) > 0;
  };
  if (request.gpu < whole_share && std::ranges::any_of(capacity, has_exclusive_gpu)) {
    warnings.emplace_back(
        "a GPU in exclusive compute mode takes one trial at a time, whatever share it asks for. To "
        "share it, start MPS first: nvidia-cuda-mps-control -d");
  }
  const std::int64_t limit = std::min(experiment.max_concurrent_trials, experiment.max_trials);
  request.cpu = 0;
  if (const std::int64_t on_gpus = Allocator(capacity).slots_for(request, limit); on_gpus > slots) {
    warnings.push_back(
        fmt::format("the GPUs hold {} trials at a time, but the CPUs only {}. To fill the GPUs, "
                    "lower resources_per_trial.cpu.",
                    on_gpus, slots));
  }
  return warnings;
}

bool may_read_tune_config(const Experiment& experiment) {
  const auto reads_config = [&](const std::string& word) {
    constexpr std::uintmax_t largest_source = 1U << 20U;
    const std::filesystem::path file = experiment.base_dir / word;
    std::error_code is_no_file;
    const bool is_source = std::filesystem::file_size(file, is_no_file) <= largest_source &&
                           ::access(file.c_str(), R_OK) == 0;
    return (is_source ? read_file(file) : word).find("TUNE_CONFIG") != std::string::npos;
  };
  return std::ranges::any_of(experiment.trainable.script.value().words, reads_config);
}

std::optional<WarningRaised> find_unpassed_warning(const Experiment& experiment) {
  const auto& script = experiment.trainable.script;
  if (!script || experiment.purpose != Purpose::search) return std::nullopt;
  const auto unpassed = find_unpassed_parameters(*script, experiment.problem.space);
  if (unpassed.empty() || may_read_tune_config(experiment)) return std::nullopt;
  return WarningRaised{
      .topic = "unpassed_parameters",
      .text =
          fmt::format("none of the script's arguments has {}, so searching that changes nothing "
                      "unless the script reads TUNE_CONFIG. Pass it, as in \"{{{}}}\".",
                      quoted_list(unpassed), printable(unpassed.front()))};
}

}  // namespace tune
