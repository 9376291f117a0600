#include "tune/engine/run.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "tune/controller/assembly.hpp"
#include "tune/engine/claim.hpp"
#include "tune/engine/preflight.hpp"
#include "tune/pool/local_host.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/views/progress_lines.hpp"

namespace tune {
namespace {

// The usual soft limit of 1024 would end a run at a few hundred workers.
void allow_descriptors_for(std::int64_t workers) {
  const auto needed = static_cast<rlim_t>(saturating_sum(saturating_product(workers, 5), 256));
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed) return;
  limit.rlim_cur = std::min(needed, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// The facts that are still only in memory were never acted on, so failing to keep them loses none.
void keep_what_can_be_kept(Store& store, const ProgressLines& progress) {
  try {
    store.sync_now();
  } catch (const Error& error) {
    progress.note(error.what());
  }
}

}  // namespace

Results run(const Spec& spec, const Registry& registry, const RunOptions& options) {
  if (std::getenv(protocol::descriptor_variable) != nullptr) {
    throw UsageError(
        "tune::run was called in a worker. Begin main with: if (tune::is_worker()) return "
        "tune::serve(…);");
  }
  const Experiment experiment = prepare_experiment(spec, registry);
  const Capacity capacity = find_capacity(experiment.resources, options);
  const std::int64_t slots =
      count_slots(capacity, experiment.resources, experiment.max_concurrent_trials);
  const ExperimentDir dir(options.dir.empty() ? default_directory(experiment.name) : options.dir);
  const Claim claim(dir, experiment, registry);

  allow_descriptors_for(slots);

  const auto host = LocalHost::create();
  ProgressLines progress(experiment, options.quiet);
  Outcome outcome;
  std::optional<Assembly> assembly;
  host->on_interrupt([&] { assembly->controller().interrupt(); });
  assembly.emplace(
      experiment, dir, capacity, World{.loop = *host, .launcher = *host, .disk = local_disk()},
      std::vector<Observer*>{&progress},
      TuneController::Callbacks{
          .warn = ProgressLines::warn,
          .on_tick =
              [&] { progress.tick(assembly->store().state(), assembly->store().elapsed_s()); },
          .on_done =
              [&](const Outcome& how) {
                outcome = how;
                host->stop();
              }});
  Store& store = assembly->store();
  try {
    claim.describe();
    progress.begin(store.state(), dir.root(), slots, claim.changes());
    for (const std::string& doubt : find_doubts(experiment, slots, capacity, options)) {
      ProgressLines::warn(doubt);
    }
    assembly->controller().start(options.retry_errored);
    host->run();
  } catch (const std::exception& error) {
    const bool has_begun = std::ranges::any_of(
        store.state().trials(), [](const TrialState& trial) { return trial.attempts > 0; });
    if (!has_begun && dynamic_cast<const UsageError*>(&error) != nullptr) {
      assembly.reset();
      claim.undo();
      throw UsageError(fmt::format("{}: {}", spec.origin(), error.what()));
    }
    outcome = {.ending = Ending::failed, .error = error.what()};
    keep_what_can_be_kept(store, progress);
  }
  return {.outcome = std::move(outcome), .dir = dir.root(), .state = store.take_state()};
}

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace tune
