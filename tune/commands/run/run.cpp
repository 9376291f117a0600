#include "tune/commands/run/run.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "tune/execution/slurm/cluster.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/saturating.hpp"
#include "tune/core/text.hpp"
#include "tune/commands/run/open_experiment.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/execution/local/local_host.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/views/tensorboard/event_files.hpp"
#include "tune/views/terminal/progress_view.hpp"
#include "tune/views/wording.hpp"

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

// With --cpus or --gpus the user has said what there is, and that is on this machine.
std::vector<cluster::AllocatedNode> nodes_for(const Registry& registry, const RunOptions& options) {
  if (registry.installation.empty() || options.cpus || options.gpus) return {};
  return cluster::allocated_nodes();
}

// An experiment in a directory that is claimed for it, wired to this machine or to a cluster.
class Run {
 public:
  Run(const Experiment& experiment, const ExperimentDir& dir, const RunOptions& options)
      : experiment_(&experiment),
        dir_(&dir),
        options_(&options),
        view_(plan_of(experiment), standings_, STDERR_FILENO, options.quiet) {}

  Capacity connect(const cluster::Cluster::Request& request) {
    allow_descriptors_for(std::ssize(request.nodes));
    cluster_.emplace(
        *host_, request, *dir_,
        cluster::Cluster::Callbacks{
            .warn = warn(),
            .on_node_lost =
                [this](std::size_t node) { wired_->controller().give_up_node(node); },
            .on_job_ending = [this] { wired_->controller().stop_gently(); }});
    return cluster_->capacity();
  }

  // A UsageError comes only before anything is recorded, or while no trial has ever begun.
  RunResult perform(const Capacity& capacity, OpenExperiment& claim) {
    const std::int64_t slots =
        count_slots(capacity, experiment_->resources, experiment_->max_concurrent_trials);
    allow_descriptors_for(saturating_product(slots, experiment_->resources.workers));
    assemble(capacity);
    Store& store = wired_->store();
    const std::vector<Fact> recalled = draw_on_earlier_work(*experiment_, store.state());
    try {
      for (const Fact& fact : recalled) store.record(fact);
      claim.describe();
      announce(capacity, slots, claim);
      if (event_files_) event_files_->begin();
      wired_->controller().start(options_->retry_errored);
      host_->run();
    } catch (const std::exception& error) {
      const bool has_begun = std::ranges::any_of(
          store.state().trials(), [](const TrialState& trial) { return trial.attempts > 0; });
      if (!has_begun && dynamic_cast<const UsageError*>(&error) != nullptr) throw;
      outcome_ = {.ending = Ending::failed, .error = error.what()};
      keep_what_can_be_kept();
    }
    if (event_files_) event_files_->finish();
    view_.end(store.state());
    return {.outcome = outcome_, .dir = dir_->root(), .state = store.take_state()};
  }

 private:
  std::function<void(const std::string&)> warn() {
    return [this](const std::string& warning) { view_.warn(warning); };
  }

  void assemble(const Capacity& capacity) {
    std::vector<Observer*> observers{&standings_};
    if (experiment_->tensorboard) {
      observers.push_back(&event_files_.emplace(*dir_, [this](const std::string& cause) {
        view_.warn(fmt::format("TensorBoard's files fall behind until the next resume: {}", cause));
      }));
    }
    host_->on_interrupt([this] { wired_->controller().interrupt(); });
    Launcher& launcher = cluster_ ? static_cast<Launcher&>(*cluster_) : *host_;
    wired_.emplace(*experiment_, *dir_, capacity,
                      World{.loop = *host_, .launcher = launcher, .disk = local_disk()}, observers,
                      TuneController::Callbacks{.warn = warn(),
                                                .on_tick = [this] { tick(); },
                                                .on_done =
                                                    [this](const Outcome& how) {
                                                      outcome_ = how;
                                                      host_->stop();
                                                    }});
  }

  void tick() {
    if (event_files_) event_files_->tick();
    view_.tick(wired_->store().state(), wired_->store().elapsed_s());
  }

  void announce(const Capacity& capacity, std::int64_t slots, const OpenExperiment& claim) {
    const ExperimentState& state = wired_->store().state();
    const std::int64_t trials =
        std::max<std::int64_t>(experiment_->max_trials, std::ssize(state.trials()));
    view_.begin(state, capacity);
    view_.note(fmt::format(
        "{} {}: {}, {} at a time{}, in {}", state.trials().empty() ? "Running" : "Resuming",
        printable(experiment_->name),
        trials == countless ? "unlimited trials" : counted(static_cast<double>(trials), "trial"),
        std::min(slots, experiment_->max_trials),
        cluster_ ? " on " + counted(static_cast<double>(capacity.size()), "node") : "",
        printable(dir_->root().string(), 1000)));
    for (const std::string& change : claim.changes()) view_.note("  " + change);
    if (!state.trials().empty()) view_.note("  so far: " + status_counts(state, false));
    for (const std::string& doubt : find_doubts(*experiment_, slots, capacity, *options_))
      view_.warn(doubt);
  }

  // The facts that are still only in memory were never acted on, so failing to keep them loses
  // none.
  void keep_what_can_be_kept() {
    try {
      wired_->store().sync_now();
    } catch (const Error& error) {
      view_.note(error.what());
      event_files_.reset();
    }
  }

  const Experiment* experiment_;
  const ExperimentDir* dir_;
  const RunOptions* options_;
  std::unique_ptr<LocalHost> host_ = LocalHost::create();
  Standings standings_;
  ProgressView view_;
  std::optional<tensorboard::EventFiles> event_files_;
  std::optional<cluster::Cluster> cluster_;
  std::optional<WiredController> wired_;
  Outcome outcome_;
};

}  // namespace

RunResult run(const Spec& spec, const Registry& registry, const RunOptions& options) {
  if (std::getenv(protocol::descriptor_variable) != nullptr) {
    throw UsageError(
        "tune::run was called in a worker. Begin main with: if (tune::is_worker()) return "
        "tune::serve(…);");
  }
  const PreparedRun prepared = prepare_run(spec, registry, options);
  const Experiment& experiment = prepared.experiment;
  const std::vector<cluster::AllocatedNode> nodes = nodes_for(registry, options);
  Capacity capacity;
  if (nodes.empty()) {
    capacity = find_capacity(experiment.resources, options);
    check_fit(capacity, experiment.resources);
  }
  OpenExperiment claim(prepared, registry);
  try {
    Run run(experiment, prepared.dir, options);
    if (!nodes.empty()) {
      capacity = run.connect({.nodes = nodes,
                              .agent = registry.installation / "libexec/tune-agent",
                              .wants_gpus = experiment.resources.wants_gpu()});
    }
    return run.perform(capacity, claim);
  } catch (const UsageError& error) {
    claim.undo();
    throw UsageError(fmt::format("{}: {}", spec.origin(), error.what()));
  }
}

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace tune
