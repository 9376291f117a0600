#include "tune/commands/run/run.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "tune/commands/run/config_warnings.hpp"
#include "tune/commands/run/driver.hpp"
#include "tune/commands/run/open_experiment.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/saturating.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/local/local_host.hpp"
#include "tune/execution/slurm/cluster.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/views/tensorboard/event_files.hpp"
#include "tune/views/terminal/progress_view.hpp"
#include "tune/views/wording.hpp"
#include "tune/worker/serve.hpp"

namespace tune {
namespace {

// Raises the soft limit on open files, whose usual 1024 would end a run at a few hundred workers.
// Returns how many of `count` users of `files_each` files the limit then allows, and at least one.
std::int64_t allow_open_files_for(std::int64_t count, std::int64_t files_each) {
  constexpr std::int64_t reserve = 32;
  const auto wanted =
      static_cast<rlim_t>(saturating_sum(saturating_product(count, files_each), 8 * reserve));
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return count;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
  const auto allowed = static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, 1U << 30U));
  return std::clamp<std::int64_t>((allowed - reserve) / files_each, 1, count);
}

// --cpus and --gpus describe this machine, so they turn off the use of Slurm's nodes.
std::vector<cluster::AllocatedNode> nodes_for(const Registry& registry, const RunOptions& options) {
  if (registry.installation.empty() || options.cpus || options.gpus) return {};
  return cluster::allocated_nodes();
}

std::int64_t count_attempts(const ExperimentState& state) {
  std::int64_t count = 0;
  for (const TrialState& trial : state.trials()) count += trial.attempts;
  return count;
}

// An experiment in a directory that is locked for it, wired to this machine or to a cluster.
class Run {
 public:
  Run(Experiment& experiment, const ExperimentDir& dir, const RunOptions& options,
      const Driver* driver)
      : experiment_(&experiment),
        dir_(&dir),
        options_(&options),
        driver_(driver),
        view_(plan_of(experiment), standings_, driver != nullptr ? driver->viewer : Viewer(),
              options.quiet) {}

  Capacity connect(const cluster::Cluster::Request& request) {
    allow_open_files_for(std::ssize(request.nodes), 2);
    cluster_.emplace(
        *host_, request, *dir_,
        cluster::Cluster::Callbacks{
            .warn = warn(),
            .on_node_lost = [this](std::size_t node) { wired_->controller().give_up_node(node); },
            .on_job_ending = [this] { wired_->controller().stop_gently(); }});
    return cluster_->capacity();
  }

  // Throws a UsageError only while no trial has ever started. Later errors become the run's
  // outcome.
  RunResult perform(const Capacity& capacity, OpenExperiment& opened) {
    const std::int64_t slots = limit_concurrency(capacity);
    wire(capacity);
    Store& store = wired_->store();
    const std::vector<Fact> recalled = read_restore_and_warm_start(*experiment_, store.state());
    const std::int64_t earlier_attempts = count_attempts(store.state());
    const bool brings_trainable = driver_ != nullptr && !driver_->pickled.empty();
    try {
      for (const Fact& fact : recalled) store.record(fact);
      opened.describe();
      if (brings_trainable) opened.adopt_pickled(driver_->pickled);
      announce(capacity, slots, opened);
      warn_of_edits(brings_trainable ? driver_->edited_code : opened.edited_code());
      if (const auto warning = find_unpassed_warning(*experiment_))
        wired_->controller().warn(*warning);
      if (event_files_) event_files_->begin();
      wired_->controller().start(options_->retry_errored);
      host_->run();
    } catch (const std::exception& error) {
      const bool has_begun = count_attempts(store.state()) > 0;
      if (!has_begun && dynamic_cast<const UsageError*>(&error) != nullptr) throw;
      outcome_ = {.ending = Ending::failed, .error = error.what()};
      try_to_sync();
    }
    if (event_files_) event_files_->finish();
    view_.end(store.state());
    if (brings_trainable) opened.settle_pickled(count_attempts(store.state()) > earlier_attempts);
    return {.outcome = outcome_, .dir = dir_->root(), .state = store.take_state()};
  }

 private:
  std::function<void(const std::string&)> warn() {
    return [this](const std::string& warning) { view_.warn(warning); };
  }

  // Returns how many trials run at a time.
  std::int64_t limit_concurrency(const Capacity& capacity) {
    const Resources& request = experiment_->resources;
    const std::int64_t slots = count_slots(capacity, request, experiment_->max_concurrent_trials);
    const std::int64_t needed = std::clamp<std::int64_t>(experiment_->max_trials, 1, slots);
    // A log and a checkpoint's file for each trial, and a socket, a pipe and a port for each
    // process.
    const std::int64_t of_worker =
        cluster_ ? 0 : (2 * request.workers) + (request.is_group ? 1 : 0);
    const std::int64_t allowed =
        allow_open_files_for(slots, 2 + ((of_worker + request.lanes - 1) / request.lanes));
    if (allowed < needed) {
      view_.warn(
          fmt::format("the limit on open files allows only {} of {} trials at a time. Raise it "
                      "with `ulimit -n`.",
                      allowed, needed));
    }
    if (allowed < slots) experiment_->max_concurrent_trials = allowed;
    return allowed;
  }

  void wire(const Capacity& capacity) {
    std::vector<Observer*> observers{&standings_};
    if (experiment_->tensorboard) {
      observers.push_back(&event_files_.emplace(*dir_, [this](const std::string& cause) {
        view_.warn(fmt::format("TensorBoard's files fall behind until the next resume: {}", cause));
      }));
    }
    host_->on_interrupt([this](int) { wired_->controller().interrupt(); });
    if (driver_ != nullptr) host_->on_stop_request([this] { wired_->controller().stop_gently(); });
    if (driver_ != nullptr && driver_->pipes != nullptr) link_.emplace(*host_, *driver_->pipes);
    Launcher& launcher = cluster_ ? static_cast<Launcher&>(*cluster_) : *host_;
    wired_.emplace(*experiment_, *dir_, capacity,
                   World{.loop = *host_,
                         .launcher = launcher,
                         .disk = local_disk(),
                         .driver = link_ ? &*link_ : nullptr},
                   observers,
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

  void announce(const Capacity& capacity, std::int64_t slots, const OpenExperiment& opened) {
    const ExperimentState& state = wired_->store().state();
    const std::int64_t trials =
        std::max<std::int64_t>(experiment_->max_trials, std::ssize(state.trials()));
    view_.begin(state, capacity);
    view_.note(fmt::format(
        "{} {}: {}, {} at a time{}, in {}", state.trials().empty() ? "Running" : "Resuming",
        printable(experiment_->name), describe_size(trials, experiment_->iteration_budget),
        std::min(slots, experiment_->max_trials),
        cluster_ ? " on " + counted(capacity.size(), "node") : "",
        printable(dir_->root().string(), 1000)));
    for (const std::string& change : opened.changes()) view_.note("  " + change);
    if (!state.trials().empty()) view_.note("  so far: " + status_counts(state, false));
    for (const std::string& warning : find_warnings(*experiment_, slots, capacity, *options_))
      view_.warn(warning);
  }

  void warn_of_edits(const std::string& edited) {
    const auto& trials = wired_->store().state().trials();
    const auto has_results = [](const TrialState& trial) { return trial.result_count() > 0; };
    if (edited.empty() || std::ranges::none_of(trials, has_results)) return;
    wired_->controller().warn(
        {.topic = fmt::format("code_changed after {} attempts: {}",
                              count_attempts(wired_->store().state()), edited),
         .text = fmt::format("{} has changed since the last run, which got as far as trial {}. "
                             "Results of the old and the new code are ranked together. To start a "
                             "new experiment, give another name or dir.",
                             printable(edited, 500), trials.back().id)});
  }

  // After an error. If this fails too, no work is lost: workers were never told of unwritten facts.
  void try_to_sync() {
    try {
      wired_->store().sync_now();
    } catch (const Error& error) {
      if (error.what() != outcome_.error) view_.note(error.what());
      event_files_.reset();
    }
  }

  Experiment* experiment_;
  const ExperimentDir* dir_;
  const RunOptions* options_;
  const Driver* driver_;
  Standings standings_;
  // It outlives the host, so that a signal is not swallowed while it waits for a stuck terminal.
  ProgressView view_;
  std::unique_ptr<LocalHost> host_ = LocalHost::create();
  std::optional<tensorboard::EventFiles> event_files_;
  std::optional<cluster::Cluster> cluster_;
  std::optional<PipedLink> link_;
  std::optional<WiredController> wired_;
  Outcome outcome_;
};

RunResult open_and_run(const Spec& spec, const Registry& registry, const RunOptions& options,
                       const Driver* driver) {
  if (is_worker()) {
    throw UsageError(
        "tune::run was called in a worker. Begin main with: if (tune::is_worker()) return "
        "tune::serve(…);");
  }
  PreparedRun prepared = prepare_run(spec, registry, options);
  Experiment& experiment = prepared.experiment;
  if (driver == nullptr || driver->pipes == nullptr) experiment.expect_no_driver();
  const std::vector<cluster::AllocatedNode> nodes = nodes_for(registry, options);
  Capacity capacity;
  if (nodes.empty()) {
    capacity = find_capacity(experiment.resources, options);
    check_fit(capacity, experiment.resources);
  }
  OpenExperiment opened(prepared);
  try {
    Run run(experiment, prepared.dir, options, driver);
    if (!nodes.empty()) {
      capacity = run.connect({.nodes = nodes,
                              .agent = registry.installation / "libexec/tune-agent",
                              .wants_gpus = experiment.resources.wants_gpu()});
    }
    return run.perform(capacity, opened);
  } catch (const UsageError& error) {
    opened.undo();
    throw UsageError(fmt::format("{}: {}", spec.origin(), error.what()));
  }
}

}  // namespace

RunResult run(const Spec& spec, const Registry& registry, const RunOptions& options) {
  return open_and_run(spec, registry, options, nullptr);
}

RunResult run_with_driver(const Driver& driver, const Spec& spec, const Registry& registry,
                          const RunOptions& options) {
  return open_and_run(spec, registry, options, &driver);
}

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace tune
