#include "tune/execution/pool/pool.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/execution/pool/inbox.hpp"
#include "tune/execution/pool/leak_watch.hpp"
#include "tune/execution/pool/worker_log.hpp"

namespace tune {

struct Pool::Worker {
  explicit Worker(Disk& disk) : log(disk) {}

  WorkerId id;
  Resources request;
  // One for each rank.
  std::vector<Placement> placements;
  // Rank 0's. A group tells each of the others its own.
  std::string device;
  std::optional<protocol::AttemptId> attempt;
  bool has_greeted = false;
  bool is_leaving = false;
  Inbox inbox;
  WorkerLog log;
  LeakWatch host_memory;
  LeakWatch device_memory{0};
  std::unique_ptr<Process> process;
};

namespace {

// From TERM to KILL, and from closing the socket to exiting.
constexpr double moment_s = 1;

std::string choose_trainable(const PoolSettings& settings, const protocol::Hello& hello) {
  const std::string& program = settings.launch.command.front();
  const auto& offered = hello.trainables;
  if (hello.protocol != protocol::version) {
    throw UsageError(fmt::format("{} speaks protocol {}, and this tune speaks {}. Upgrade tune.",
                                 program, hello.protocol, protocol::version));
  }
  if (settings.trainable.empty()) {
    if (offered.size() == 1) return offered.front();
    throw UsageError(fmt::format("trainable.name: missing, and {} serves {}. {}", program,
                                 counted(static_cast<double>(offered.size()), "trainable"),
                                 suggestion("", offered)));
  }
  if (std::ranges::find(offered, settings.trainable) != offered.end()) return settings.trainable;
  throw UsageError(fmt::format("trainable.name: {} does not serve \"{}\". {}", program,
                               printable(settings.trainable),
                               suggestion(settings.trainable, offered)));
}

}  // namespace

Pool::Pool(Launcher& launcher, Loop& loop, Disk& disk, PoolSettings settings)
    : launcher_(&launcher),
      loop_(&loop),
      disk_(&disk),
      settings_(std::move(settings)),
      allocator_(settings_.capacity) {}

Pool::~Pool() = default;

bool Pool::make_room(const Resources& request) {
  if (find_idle(request) != nullptr) return true;
  if (std::ssize(workers_) < settings_.max_workers && allocator_.find(request)) return true;
  dismiss_idle();
  return false;
}

bool Pool::acquire(protocol::AttemptId attempt, const Resources& request,
                   std::filesystem::path log) {
  Worker* worker = find_idle(request);
  if (worker == nullptr) worker = &launch(request);
  std::erase(idle_, worker);
  worker->attempt = attempt;
  worker->log.switch_to(std::move(log));
  lent_[attempt.trial] = worker;
  return worker->has_greeted;
}

Pool::Seat Pool::seat(TrialId trial) const {
  const Worker& worker = *lent_.at(trial);
  std::vector<std::string> nodes;
  nodes.reserve(worker.placements.size());
  for (const Placement& placement : worker.placements)
    nodes.push_back(settings_.capacity[placement.node].name);
  return {.pid = worker.process->pid(),
          .gpus = fmt::to_string(fmt::join(allocator_.visible_devices(worker.placements, 0), ",")),
          .nodes = nodes.front().empty() ? std::nullopt
                                         : std::optional(fmt::to_string(fmt::join(nodes, ",")))};
}

void Pool::send(TrialId trial, protocol::Order order) {
  Worker& worker = *lent_.at(trial);
  if (auto* start = std::get_if<protocol::Start>(&order)) {
    start->trainable = settings_.trainable;
    start->device = worker.device;
  }
  if (worker.process->send(protocol::encode(worker.attempt.value(), order))) return;
  later(0, worker, [this](Worker& deaf) { expel(deaf, "sent messages but read no answers"); });
}

std::optional<Failure> Pool::release(TrialId trial, const protocol::Finished& finished) {
  Worker& worker = take_back(trial);
  const DeviceFault fault = classify_device_fault(finished.error.value_or(""));
  const bool leaks = worker.host_memory.is_leaking(finished.host_bytes.value_or(0)) ||
                     worker.device_memory.is_leaking(finished.device_bytes.value_or(0));
  const bool is_sound = !finished.needs_restart.value_or(false) && fault == DeviceFault::none && !leaks;
  if (leaks && settings_.reuse && !std::exchange(has_told_of_leak_, true)) {
    loop_->after(0, [this, trial] {
      listener_->on_warning(
          fmt::format("a worker is replaced because it held ever more memory, last after trial {}. "
                      "What should outlive a trial belongs in trial.cached().",
                      trial));
    });
  }
  if (settings_.reuse && is_sound && !worker.is_leaving && !has_lost_node(worker)) {
    idle_.push_back(&worker);
  } else {
    dismiss(worker);
  }
  if (!finished.error) return std::nullopt;
  return failure_of(worker, *finished.error, fault);
}

Failure Pool::revoke(TrialId trial, const std::string& offence) {
  Worker& worker = take_back(trial);
  kill(worker);
  return failure_of(worker, "the worker " + offence, DeviceFault::none);
}

void Pool::give_up_node(std::size_t node) {
  allocator_.give_up(node);
  for (Worker* worker : std::vector(idle_)) {
    if (has_lost_node(*worker)) dismiss(*worker);
  }
}

void Pool::dismiss_idle() {
  while (!idle_.empty()) dismiss(*idle_.back());
}

Pool::Worker& Pool::launch(const Resources& request) {
  auto owner = std::make_unique<Worker>(*disk_);
  Worker& worker = *owner;
  worker.id = std::exchange(next_id_, {next_id_.value + 1});
  worker.request = request;
  worker.placements = allocator_.find(request).value();

  const std::vector<Rank> ranks = ranks_for(worker);
  worker.device = ranks.front().device;
  ProcessEvents events{
      .on_input = [this, &worker](std::string_view bytes) { on_input(worker, bytes); },
      .on_output = [&worker](std::string_view bytes) { worker.log.write(bytes); },
      .on_exit = [this, &worker](const std::string& how) { on_exit(worker, how); },
      .on_warning = [this](const std::string& warning) { listener_->on_warning(warning); }};
  worker.process = request.is_group
                       ? launch_group(*launcher_, *loop_, *disk_, ranks, std::move(events))
                       : launcher_->launch(ranks.front().launch, std::move(events));
  allocator_.take(worker.placements);
  workers_[worker.id] = std::move(owner);
  return worker;
}

std::vector<Rank> Pool::ranks_for(const Worker& worker) const {
  const std::string threads =
      std::to_string(std::max<std::int64_t>(worker.request.cpu / whole_share, 1));
  std::vector<Rank> ranks;
  for (const Placement& placement : worker.placements) {
    const auto devices = allocator_.visible_devices(worker.placements, ranks.size());
    Rank& rank = ranks.emplace_back(Rank{.launch = settings_.launch, .device = "cpu"});
    rank.launch.node = placement.node;
    rank.launch.environment["CUDA_VISIBLE_DEVICES"] = fmt::to_string(fmt::join(devices, ","));
    for (const char* variable : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                 "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS"}) {
      rank.launch.environment[variable] = threads;
    }
    if (placement.gpus.empty()) continue;
    const std::string& own = settings_.capacity[placement.node].gpus[placement.gpus.front()].id;
    rank.device = fmt::format("cuda:{}", std::ranges::find(devices, own) - devices.begin());
  }
  return ranks;
}

bool Pool::has_lost_node(const Worker& worker) const {
  return std::ranges::any_of(worker.placements, [this](const Placement& placement) {
    return allocator_.has_given_up(placement.node);
  });
}

Pool::Worker* Pool::find(WorkerId id) {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : found->second.get();
}

Pool::Worker* Pool::find_idle(const Resources& request) {
  const auto found = std::ranges::find(idle_, request, &Worker::request);
  return found == idle_.end() ? nullptr : *found;
}

Pool::Worker& Pool::take_back(TrialId trial) {
  Worker& worker = *lent_.at(trial);
  lent_.erase(trial);
  worker.attempt.reset();
  worker.process->drain_output();
  return worker;
}

void Pool::on_input(Worker& worker, std::string_view bytes) {
  if (worker.is_leaving && !worker.attempt) return;
  if (bytes.empty()) {
    // It is most likely dying, and its exit will tell more than this does.
    worker.is_leaving = true;
    std::erase(idle_, &worker);
    later(moment_s, worker, [this](Worker& mute) { expel(mute, "closed its socket"); });
    return;
  }
  std::optional<protocol::Hello> hello;
  std::vector<protocol::Message> messages;
  try {
    worker.inbox.append(bytes);
    if (!worker.has_greeted) hello = worker.inbox.take_hello();
    if (worker.has_greeted || hello) messages = worker.inbox.take(worker.attempt);
  } catch (const Error& error) {
    expel(worker, error.what());
    return;
  }
  const auto attempt = worker.attempt;
  if (hello) greet(worker, *hello);
  for (protocol::Message& message : messages) {
    if (attempt && worker.attempt == attempt) {
      worker.log.mark();
      listener_->on_message(attempt->trial, std::move(message));
    }
  }
}

void Pool::greet(Worker& worker, const protocol::Hello& hello) {
  if (hello.error) {
    // Once a worker has run, it is no fault of the config, but of an edit or of the machine.
    if (!has_ever_started_ && !can_spare_node_of(worker))
      throw UsageError("trainable: " + *hello.error);
    expel(worker, "could not start: " + *hello.error);
    return;
  }
  settings_.trainable = choose_trainable(settings_, hello);
  worker.has_greeted = has_ever_started_ = true;
  false_starts_.erase(worker.placements.front().node);
  listener_->on_ready(worker.attempt.value().trial);
}

void Pool::on_exit(Worker& worker, const std::string& how) {
  const auto owner = std::move(workers_.extract(worker.id).mapped());
  std::erase(idle_, &worker);
  allocator_.give_back(worker.placements);
  report_loss(worker, how);
  listener_->on_room();
}

void Pool::expel(Worker& worker, const std::string& offence) {
  kill(worker);
  report_loss(worker, offence);
}

Failure Pool::failure_of(const Worker& worker, std::string error, DeviceFault fault) {
  const auto is_crowded = [&](const Placement& placement) {
    if (placement.gpus.empty()) return false;
    const GpuSharing sharing =
        settings_.capacity[placement.node].gpus[placement.gpus.front()].sharing;
    // Under MPS a neighbour's fault looks like the trial's own, until the trial runs alone.
    if (fault == DeviceFault::other) return sharing == GpuSharing::mps;
    // It had the whole of an exclusive card, so only a larger card can help.
    return fault == DeviceFault::out_of_memory &&
           (sharing != GpuSharing::exclusive || worker.request.gpu_bytes > 0);
  };
  const bool needs_more_gpu = std::ranges::any_of(worker.placements, is_crowded);
  // After a fault, an MPS server takes no new client until all the old ones have exited.
  if (needs_more_gpu && fault == DeviceFault::other) dismiss_idle();
  return {.error = std::move(error),
          .output = worker.log.tail(),
          .is_fault_of_node = has_lost_node(worker),
          .needs_more_gpu = needs_more_gpu};
}

bool Pool::can_spare_node_of(const Worker& worker) const {
  const std::size_t node = worker.placements.front().node;
  Allocator rest = allocator_;
  rest.give_up(node);
  return worker.placements.back().node == node && rest.slots_for(worker.request, 1) > 0;
}

// A node on which nothing starts always has room, and would fail every trial that is left.
void Pool::count_false_start(std::size_t node, const std::string& what) {
  constexpr int most = 3;
  if (++false_starts_[node] < most || allocator_.has_given_up(node)) return;
  give_up_node(node);
  listener_->on_warning(
      fmt::format("the node {} is given up, since its workers do not start: one {}",
                  settings_.capacity[node].name, printable(what, 300)));
}

void Pool::report_loss(Worker& worker, const std::string& what) {
  if (!worker.attempt) return;
  const TrialId trial = worker.attempt->trial;
  take_back(trial);
  // A library that aborts, or throws in a thread of its own, gives the cause only in the output.
  // An error that was printed before the worker's last message is one that it survived.
  Failure failure =
      failure_of(worker, "the worker " + what, classify_device_fault(worker.log.tail_since_mark()));
  if (!worker.has_greeted && can_spare_node_of(worker)) {
    failure.is_fault_of_node = true;
    count_false_start(worker.placements.front().node, what);
  }
  // A program that cannot start at all is one error, not one for each trial.
  if (!has_ever_started_ && !failure.is_fault_of_node) {
    throw Error(fmt::format("{} {} before it took a trial. Does its main call tune::serve?{}{}",
                            settings_.launch.command.front(), what,
                            failure.output.empty() ? "" : " It printed:\n", failure.output));
  }
  listener_->on_lost(trial, std::move(failure));
}

void Pool::dismiss(Worker& worker) {
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  worker.process->hang_up();
  later(settings_.exit_grace_s, worker, [this](Worker& slow) { kill(slow); });
}

void Pool::kill(Worker& worker) {
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  worker.process->kill(false);
  later(moment_s, worker, [](Worker& stubborn) { stubborn.process->kill(true); });
}

void Pool::later(double seconds, const Worker& worker, std::function<void(Worker&)> task) {
  loop_->after(seconds, [this, id = worker.id, task = std::move(task)] {
    if (Worker* alive = find(id)) task(*alive);
  });
}

}  // namespace tune
