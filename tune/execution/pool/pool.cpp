#include "tune/execution/pool/pool.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/leak_watch.hpp"
#include "tune/execution/pool/worker_log.hpp"
#include "tune/store/experiment_dir.hpp"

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
  std::optional<protocol::AttemptId> last_attempt;
  std::int64_t attempts = 0;
  bool has_greeted = false;
  // Whether its current attempt has been sent its Start.
  bool has_begun_attempt = false;
  bool is_leaving = false;
  WorkerLog log;
  LeakWatch host_memory;
  LeakWatch device_memory{0};
  std::unique_ptr<Connection> connection;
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

bool Pool::make_room(const Resources& request, bool needs_new) {
  if (!needs_new && find_idle(request) != nullptr) return true;
  if (std::ssize(workers_) < settings_.max_workers && allocator_.find(request)) return true;
  // The worker that a new one replaces is on its way out, and the others may stay.
  const auto is_leaving = [](const auto& entry) { return entry.second->is_leaving; };
  if (!needs_new || std::ranges::none_of(workers_, is_leaving)) dismiss_idle();
  return false;
}

bool Pool::acquire(AttemptId attempt, const Resources& request, std::filesystem::path log,
                   bool needs_new) {
  Worker* worker = needs_new ? nullptr : find_idle(request);
  if (worker == nullptr) worker = &launch(request);
  std::erase(idle_, worker);
  worker->attempt = worker->last_attempt = attempt;
  worker->has_begun_attempt = false;
  worker->log.switch_to(std::move(log));
  lent_[attempt.trial] = worker;
  return worker->has_greeted;
}

Pool::Location Pool::location(AttemptId attempt) const {
  const Worker& worker = *lent_.at(attempt.trial);
  std::vector<std::string> nodes;
  nodes.reserve(worker.placements.size());
  for (const Placement& placement : worker.placements)
    nodes.push_back(settings_.capacity[placement.node].name);
  return {.pid = worker.connection->pid(),
          .gpus = fmt::to_string(fmt::join(allocator_.visible_devices(worker.placements, 0), ",")),
          .nodes = nodes.front().empty() ? std::nullopt
                                         : std::optional(fmt::to_string(fmt::join(nodes, ",")))};
}

void Pool::send(AttemptId attempt, protocol::Order order) {
  Worker& worker = *lent_.at(attempt.trial);
  if (auto* start = std::get_if<protocol::Start>(&order)) {
    start->trainable = settings_.trainable;
    start->device = worker.device;
    worker.has_begun_attempt = true;
    ++worker.attempts;
  }
  if (worker.connection->send(attempt, order)) return;
  later(0, worker,
        [this](Worker& stuck) { kill_and_report(stuck, "sent messages but read no answers"); });
}

void Pool::release(AttemptId attempt, const protocol::Finished& finished) {
  Worker& worker = take_back(attempt);
  const bool leaks = worker.host_memory.is_leaking(finished.host_bytes.value_or(0)) ||
                     worker.device_memory.is_leaking(finished.device_bytes.value_or(0));
  if (leaks && settings_.reuse && !std::exchange(has_warned_of_leak_, true)) {
    warn(
        fmt::format("a worker is replaced because it held ever more memory, last after trial {}. "
                    "What should outlive a trial belongs in trial.cached().",
                    attempt.trial));
  }
  if (settings_.reuse && !leaks && !finished.needs_restart.value_or(false) && !worker.is_leaving &&
      !has_lost_node(worker)) {
    idle_.push_back(&worker);
  } else {
    dismiss(worker);
  }
}

Failure Pool::kill_worker(AttemptId attempt, FailureKind blamed, const std::string& reason) {
  Worker& worker = take_back(attempt);
  kill(worker);
  return classify(worker, blamed, "the worker " + reason, Symptom::none);
}

void Pool::give_up_node(std::size_t node) {
  allocator_.give_up(node);
  for (Worker* worker : std::vector(idle_)) {
    if (has_lost_node(*worker)) dismiss(*worker);
  }
}

void Pool::dismiss_worker_of(AttemptId attempt) {
  const auto found = std::ranges::find(idle_, attempt, &Worker::last_attempt);
  if (found != idle_.end()) dismiss(**found);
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
  Connection::Events events{
      .on_hello = [this, &worker](const protocol::Hello& hello) { on_hello(worker, hello); },
      .on_message =
          [this, &worker](AttemptId attempt, protocol::Message message) {
            on_message(worker, attempt, std::move(message));
          },
      .on_protocol_error =
          [this, &worker](const std::string& violation) { kill_and_report(worker, violation); },
      .on_closed = [this, &worker] { on_closed(worker); },
      .on_output = [&worker](std::string_view bytes) { worker.log.write(bytes); },
      .on_exit = [this, &worker](const Exit& exit) { on_exit(worker, exit); },
      .on_warning = [this](const std::string& warning) { listener_->on_warning(warning); }};
  worker.connection = request.is_group
                          ? launch_group(*launcher_, *loop_, *disk_, ranks, std::move(events))
                          : launch_worker(*launcher_, ranks.front().launch, std::move(events));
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
    // The last is joblib's count of cores, which LightGBM's scikit-learn models use too.
    for (const char* variable :
         {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS",
          "RAYON_NUM_THREADS", "LOKY_MAX_CPU_COUNT"}) {
      rank.launch.environment[variable] = threads;
    }
    // Otherwise a set of strings has another order in each worker, and so has a vocabulary from it.
    if (environment_variable("PYTHONHASHSEED").empty())
      rank.launch.environment["PYTHONHASHSEED"] = "0";
    if (placement.gpus.empty()) continue;
    const std::string& own = settings_.capacity[placement.node].gpus[placement.gpus.front()].id;
    rank.device = fmt::format("cuda:{}", std::ranges::find(devices, own) - devices.begin());
  }
  return ranks;
}

Pool::Worker* Pool::find_idle(const Resources& request) {
  const auto found = std::ranges::find(idle_, request, &Worker::request);
  return found == idle_.end() ? nullptr : *found;
}

Pool::Worker& Pool::take_back(AttemptId attempt) {
  Worker& worker = *lent_.at(attempt.trial);
  lent_.erase(attempt.trial);
  worker.attempt.reset();
  worker.connection->drain_output();
  return worker;
}

void Pool::on_hello(Worker& worker, const protocol::Hello& hello) {
  if (!worker.attempt) return;
  if (hello.error) {
    // Once a worker has run, it is no fault of the config, but of an edit or of the machine.
    if (!has_ever_started_ && !can_spare_node_of(worker))
      throw UsageError("trainable: " + *hello.error);
    kill_and_report(worker, "could not start: " + *hello.error);
    return;
  }
  settings_.trainable = choose_trainable(settings_, hello);
  worker.has_greeted = has_ever_started_ = true;
  failed_starts_.erase(worker.placements.front().node);
  listener_->on_ready(*worker.attempt);
}

void Pool::on_message(Worker& worker, AttemptId attempt, protocol::Message message) {
  if (worker.attempt != attempt) return;
  worker.log.mark();
  auto* finished = std::get_if<protocol::Finished>(&message);
  if (finished == nullptr || !finished->error) {
    listener_->on_message(attempt, std::move(message));
    return;
  }
  const Symptom symptom = classify_error(*finished->error);
  // After most CUDA errors, every later call in that process fails too.
  if (symptom >= Symptom::gpu_error) finished->needs_restart = true;
  release(attempt, *finished);
  const FailureKind blamed = finished->stops_run ? FailureKind::config : FailureKind::trial;
  listener_->on_failure(attempt, classify(worker, blamed, *finished->error, symptom));
}

// It is most likely dying, and its exit will say more than this does.
void Pool::on_closed(Worker& worker) {
  if (worker.is_leaving && !worker.attempt) return;
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  later(moment_s, worker, [this](Worker& mute) { kill_and_report(mute, "closed its socket"); });
}

void Pool::on_exit(Worker& worker, const Exit& exit) {
  const auto owner = std::move(workers_.extract(worker.id).mapped());
  std::erase(idle_, &worker);
  allocator_.give_back(worker.placements);
  report_loss(worker, exit.description);
  listener_->on_room();
}

void Pool::kill_and_report(Worker& worker, const std::string& reason) {
  kill(worker);
  report_loss(worker, reason);
}

void Pool::report_loss(Worker& worker, const std::string& reason) {
  if (!worker.attempt) return;
  const AttemptId attempt = *worker.attempt;
  take_back(attempt);
  // A library that aborts, or throws in a thread of its own, gives the cause only in the output.
  // An error that was printed before the worker's last message is one that it survived.
  const Symptom symptom =
      std::max(classify_error(reason), classify_error(worker.log.tail_since_mark()));
  Failure failure = classify(worker, FailureKind::worker, "the worker " + reason, symptom);
  if (failure.kind == FailureKind::startup && !has_ever_started_) {
    failure.error = fmt::format("{} {} before it took a trial. Does its main call tune::serve?",
                                settings_.launch.command.front(), reason);
  }
  listener_->on_failure(attempt, std::move(failure));
}

// The widest cause that fits gets the blame.
Failure Pool::classify(const Worker& worker, FailureKind blamed, std::string error,
                       Symptom symptom) {
  FailureKind kind = blamed;
  if (blamed == FailureKind::run || is_out_of_space(symptom)) {
    kind = FailureKind::run;
  } else if (has_lost_node(worker)) {
    kind = FailureKind::node;
  } else if (!worker.has_greeted) {
    kind = can_spare_node_of(worker) ? FailureKind::node : FailureKind::startup;
    if (kind == FailureKind::node) count_failed_start(worker.placements.front().node, error);
  } else if (!worker.has_begun_attempt && blamed == FailureKind::worker) {
    kind = FailureKind::startup;  // it has run none of this trial's code
  } else if (may_need_larger_share(worker, symptom)) {
    // After a fault, an MPS server takes no new client until all the old ones have exited.
    if (symptom == Symptom::gpu_error) dismiss_idle();
    if (allocator_.enlarged(worker.request, 1) != worker.request) kind = FailureKind::device;
  }
  const bool is_used = worker.attempts > 1 && !settings_.isolates_attempts;
  auto likeness = likeness_of(error);
  return {.kind = kind,
          .error = std::move(error),
          .output = worker.log.tail(),
          .may_be_leak = is_used && symptom != Symptom::found_by_check,
          .likeness = std::move(likeness)};
}

bool Pool::is_out_of_space(Symptom symptom) const {
  if (settings_.dir.empty()) return false;
  if (disk_->is_full(settings_.dir)) return true;
  if (symptom != Symptom::no_space) return false;
  // The error may be about another disk, such as /dev/shm. But a failed save may have removed its
  // file, leaving some room here, and a quota shows only by a write.
  if (!disk_->has_room(settings_.dir, 1U << 30U)) return true;
  const auto probe = settings_.dir / fmt::format("{}space", ExperimentDir::probe_prefix);
  bool has_space = true;
  try {
    disk_->write(probe, std::string(1U << 20U, 'x'));
  } catch (const SystemError& error) {
    has_space = !error.is_out_of_space();
  }
  disk_->remove(probe);
  return !has_space;
}

bool Pool::may_need_larger_share(const Worker& worker, Symptom symptom) const {
  return std::ranges::any_of(worker.placements, [&](const Placement& placement) {
    if (placement.gpus.empty()) return false;
    const GpuSharing sharing =
        settings_.capacity[placement.node].gpus[placement.gpus.front()].sharing;
    // Under MPS a neighbour's fault looks like the trial's own, until the trial runs alone.
    if (symptom == Symptom::gpu_error) return sharing == GpuSharing::mps;
    // It had the whole of an exclusive card, so only a larger card can help.
    return symptom == Symptom::gpu_out_of_memory &&
           (sharing != GpuSharing::exclusive || worker.request.gpu_bytes > 0);
  });
}

bool Pool::has_lost_node(const Worker& worker) const {
  return std::ranges::any_of(worker.placements, [this](const Placement& placement) {
    return allocator_.has_given_up(placement.node);
  });
}

bool Pool::can_spare_node_of(const Worker& worker) const {
  const std::size_t node = worker.placements.front().node;
  Allocator rest = allocator_;
  rest.give_up(node);
  return worker.placements.back().node == node && rest.slots_for(worker.request, 1) > 0;
}

// A node on which nothing starts always has room, so it would get every trial that is left.
void Pool::count_failed_start(std::size_t node, const std::string& error) {
  constexpr int most = 3;
  if (++failed_starts_[node] < most) return;
  give_up_node(node);
  warn(fmt::format("the node {} is given up, since its workers do not start: {}",
                   settings_.capacity[node].name, printable(error, 300)));
}

void Pool::dismiss(Worker& worker) {
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  worker.connection->hang_up();
  later(settings_.exit_grace_s, worker, [this](Worker& slow) { kill(slow); });
}

void Pool::kill(Worker& worker) {
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  worker.connection->kill(false);
  later(moment_s, worker, [](Worker& stubborn) { stubborn.connection->kill(true); });
}

void Pool::warn(std::string warning) {
  loop_->after(0, [this, warning = std::move(warning)] { listener_->on_warning(warning); });
}

// The task is dropped if the worker has gone by then.
void Pool::later(double seconds, const Worker& worker, std::function<void(Worker&)> task) {
  loop_->after(seconds, [this, id = worker.id, task = std::move(task)] {
    if (const auto alive = workers_.find(id); alive != workers_.end()) task(*alive->second);
  });
}

}  // namespace tune
