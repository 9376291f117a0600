#include "tune/execution/pool/pool.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/pool_worker.hpp"

namespace tune {

namespace {

// From TERM to KILL, and from closing the socket to exiting.
constexpr double moment_s = 1;
// How long a stack with a free lane waits for the searcher's next trial.
constexpr double longest_wait_s = 1;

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
                                 counted(offered.size(), "trainable"), suggestion("", offered)));
  }
  if (std::ranges::find(offered, settings.trainable) != offered.end()) return settings.trainable;
  throw UsageError(fmt::format("trainable.name: {} does not serve \"{}\". {}", program,
                               printable(settings.trainable),
                               suggestion(settings.trainable, offered)));
}

std::optional<std::vector<std::string>> read_shared(const std::string& trainable,
                                                    const protocol::Hello& hello,
                                                    std::int64_t lanes) {
  const Json shared = hello.stacks ? hello.stacks->value(trainable, Json()) : Json();
  if (shared.is_array() && std::ranges::all_of(shared, &Json::is_string))
    return shared.get<std::vector<std::string>>();
  if (lanes == 1) return std::nullopt;
  throw UsageError(
      "trials_per_worker: this trainable has a training loop of its own, so it takes one trial at "
      "a time. To stack its trials, make it a tune.Stacked in Python or a tune::Lane in C++. To "
      "run more processes instead, remove this key and lower resources_per_trial.");
}

}  // namespace

Pool::Pool(Launcher& launcher, Loop& loop, Disk& disk, PoolSettings settings)
    : launcher_(&launcher),
      loop_(&loop),
      disk_(&disk),
      settings_(std::move(settings)),
      allocator_(settings_.capacity) {}

Pool::~Pool() = default;

bool Pool::make_room(const Request& request) {
  const bool needs_new = request.needs_new;
  if (!needs_new && find_idle(request.resources) != nullptr) return true;
  if (can_launch(request.resources) || find_free_lane(request, nullptr) != nullptr) return true;
  // The worker that a new one replaces is on its way out, and the others may stay.
  const auto is_leaving = [](const auto& entry) { return entry.second->is_leaving; };
  if (!needs_new || std::ranges::none_of(workers_, is_leaving)) dismiss_idle();
  return false;
}

bool Pool::acquire(AttemptId attempt, const Request& request, const Config& config,
                   std::filesystem::path log) {
  const Resources& resources = request.resources;
  Worker* worker = request.needs_new ? nullptr : find_idle(resources);
  if (worker == nullptr)
    worker = can_launch(resources) ? &launch(resources) : find_free_lane(request, &config);
  std::erase(idle_, worker);
  worker->lanes.add({.attempt = attempt,
                     .log = WorkerLog(*disk_, std::move(log)),
                     .most_lanes = request.most_lanes.value_or(resources.lanes),
                     .config = resources.lanes > 1 ? std::optional(config) : std::nullopt});
  lent_[attempt.trial] = worker;
  return worker->has_greeted;
}

std::vector<protocol::AttemptId> Pool::step_lanes(bool expects_more) {
  std::vector<AttemptId> stepped;
  if (!shared_) return stepped;
  for (const auto& [id, worker] : workers_) {
    const std::int64_t lanes = worker->request.lanes;
    if (lanes == 1 || worker->is_leaving || !worker->lanes.are_due()) continue;
    const double due_since = worker->due_since.value_or(loop_->now());
    worker->due_since = due_since;
    if (expects_more && worker->lanes.admits(lanes) && loop_->now() < due_since + longest_wait_s)
      continue;
    worker->due_since.reset();
    worker->lanes.note_step();
    std::ranges::copy(worker->lanes.attempts(), std::back_inserter(stepped));
    send(stepped.back(), protocol::Step{});
  }
  return stepped;
}

bool Pool::awaits_step(AttemptId attempt) const {
  Worker& worker = *lent_.at(attempt.trial);
  return worker.request.lanes > 1 && worker.lanes.find(attempt)->stage == LaneState::Stage::due;
}

void Pool::allow_all_lanes(AttemptId attempt) {
  Worker& worker = *lent_.at(attempt.trial);
  worker.lanes.find(attempt)->most_lanes = worker.request.lanes;
}

bool Pool::is_in_the_way(AttemptId attempt, const Request& request) const {
  const Worker& own = *lent_.at(attempt.trial);
  if (own.request.lanes == 1 || !request.most_lanes) return false;
  const auto is_emptier = [&](const auto& entry) {
    return std::pair(entry.second->lanes.size(), entry.first) < std::pair(own.lanes.size(), own.id);
  };
  return std::ranges::none_of(workers_, is_emptier);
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
  LaneState& lane = *worker.lanes.find(attempt);
  if (auto* start = std::get_if<protocol::Start>(&order)) {
    lane.known_as = {.trial = start->known_as.value_or(attempt.trial), .number = attempt.number};
    start->trainable = settings_.trainable;
    start->device = worker.device;
    start->is_lane = worker.request.lanes > 1;
    ++worker.attempts;
  }
  lane.note(order);
  if (worker.connection->send(lane.known_as.value(), order)) return;
  later(0, worker,
        [this](Worker& stuck) { kill_and_report(stuck, "sent messages but read no answers"); });
}

void Pool::release(AttemptId attempt, const protocol::Finished& finished) {
  Worker& worker = *lent_.at(attempt.trial);
  take_back(worker, attempt);
  // A worker measures its memory only when its last lane has left.
  const bool leaks =
      (finished.host_bytes && worker.host_memory.is_leaking(*finished.host_bytes)) ||
      (finished.device_bytes && worker.device_memory.is_leaking(*finished.device_bytes));
  if (leaks && settings_.reuse && !std::exchange(has_warned_of_leak_, true)) {
    warn(
        fmt::format("a worker is replaced because it held ever more memory, last after trial {}. "
                    "What should outlive a trial belongs in trial.cached().",
                    attempt.trial));
  }
  worker.is_retiring |= !settings_.reuse || leaks || finished.needs_restart;
  keep_or_dismiss(worker);
}

Failure Pool::kill_worker(AttemptId attempt, FailureKind blamed, const std::string& reason) {
  Worker& worker = *lent_.at(attempt.trial);
  // The worker has not heard of such a lane, and its neighbours can go on.
  const bool is_unknown = worker.lanes.find(attempt)->stage == LaneState::Stage::reserved &&
                          worker.lanes.size() > 1 && blamed != FailureKind::worker;
  if (!is_unknown) kill(worker, reason);
  const std::int64_t suspects = blamed == FailureKind::worker ? worker.lanes_lost : 1;
  return classify(worker, take_back(worker, attempt), blamed, "the worker " + reason, Symptom::none,
                  suspects);
}

void Pool::give_up_node(std::size_t node) {
  allocator_.give_up(node);
  for (Worker* worker : std::vector(idle_)) {
    if (has_lost_node(*worker)) dismiss(*worker);
  }
}

void Pool::dismiss_worker_of(AttemptId attempt) {
  const auto found = std::ranges::find(
      idle_, attempt, [](const Worker* worker) { return worker->lanes.last()->attempt; });
  if (found != idle_.end()) dismiss(**found);
}

void Pool::dismiss_idle() {
  while (!idle_.empty()) dismiss(*idle_.back());
}

Pool::Worker& Pool::launch(const Resources& request) {
  auto owner = std::make_unique<Worker>();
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
      .on_output = [&worker](std::string_view bytes) { worker.lanes.write(bytes); },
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

bool Pool::can_launch(const Resources& request) const {
  return std::ssize(workers_) < settings_.max_trials && allocator_.find(request);
}

// The emptiest of the workers that have a lane which stacks with `config`, or else of all.
Pool::Worker* Pool::find_free_lane(const Request& request, const Config* config) {
  if (!shared_ || request.needs_new) return nullptr;
  Worker* best = nullptr;
  std::pair<bool, std::int64_t> best_rank;
  for (const auto& [id, worker] : workers_) {
    if (worker->is_leaving || worker->is_retiring || worker->request != request.resources ||
        !worker->lanes.admits(request.most_lanes.value_or(request.resources.lanes)) ||
        has_lost_node(*worker))
      continue;
    if (config == nullptr) return worker.get();
    const std::pair rank(!worker->lanes.has_match(*config, *shared_), worker->lanes.size());
    if (best != nullptr && rank >= best_rank) continue;
    best = worker.get();
    best_rank = rank;
  }
  return best;
}

const LaneState& Pool::take_back(Worker& worker, AttemptId attempt) {
  lent_.erase(attempt.trial);
  worker.connection->drain_output();
  return worker.lanes.remove(attempt);
}

void Pool::keep_or_dismiss(Worker& worker) {
  if (!worker.lanes.empty()) return;
  if (worker.is_retiring || worker.is_leaving || has_lost_node(worker)) {
    dismiss(worker);
  } else {
    idle_.push_back(&worker);
  }
}

void Pool::on_hello(Worker& worker, const protocol::Hello& hello) {
  if (worker.lanes.empty() || worker.kill_reason) return;
  if (hello.error) {
    // Once a worker has run, it is no fault of the config, but of an edit or of the machine.
    if (!has_ever_started_ && !can_spare_node_of(worker))
      throw UsageError("trainable: " + *hello.error);
    kill_and_report(worker, "could not start: " + *hello.error);
    return;
  }
  settings_.trainable = choose_trainable(settings_, hello);
  shared_ = read_shared(settings_.trainable, hello, worker.request.lanes);
  worker.has_greeted = has_ever_started_ = true;
  failed_starts_.erase(worker.placements.front().node);
  for (const AttemptId attempt : worker.lanes.attempts()) listener_->on_ready(attempt);
}

void Pool::on_message(Worker& worker, AttemptId known_as, protocol::Message message) {
  LaneState* lane = worker.lanes.find_known_as(known_as);
  if (lane == nullptr) return;
  const AttemptId attempt = lane->attempt;
  lane->note(message);
  lane->log.mark();
  auto* finished = std::get_if<protocol::Finished>(&message);
  if (finished == nullptr || !finished->error) {
    listener_->on_message(attempt, std::move(message));
    return;
  }
  const Symptom symptom = classify_error(*finished->error);
  // After most CUDA errors, every later call in that process fails too.
  if (symptom >= Symptom::gpu_error) finished->needs_restart = true;
  // A GPU's memory or fault may be any lane's.
  const bool is_of_gpu = symptom == Symptom::gpu_error || symptom == Symptom::gpu_out_of_memory;
  const std::int64_t suspects =
      std::max(finished->lanes.value_or(1), is_of_gpu ? worker.lanes.size() : 1);
  release(attempt, *finished);
  const FailureKind blamed = finished->stops_run ? FailureKind::config : FailureKind::trial;
  listener_->on_failure(
      attempt, classify(worker, *worker.lanes.last(), blamed, *finished->error, symptom, suspects));
}

// It is most likely dying, and its exit will say more than this does.
void Pool::on_closed(Worker& worker) {
  if (worker.is_leaving && worker.lanes.empty()) return;
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  later(moment_s, worker, [this](Worker& mute) { kill_and_report(mute, "closed its socket"); });
}

void Pool::on_exit(Worker& worker, const Exit& exit) {
  const auto owner = std::move(workers_.extract(worker.id).mapped());
  std::erase(idle_, &worker);
  allocator_.give_back(worker.placements);
  report_loss(worker, worker.kill_reason.value_or(exit.description));
  listener_->on_room();
}

void Pool::kill_and_report(Worker& worker, const std::string& reason) {
  kill(worker, reason);
  report_loss(worker, reason);
}

void Pool::dismiss(Worker& worker) {
  worker.is_leaving = true;
  std::erase(idle_, &worker);
  worker.connection->hang_up();
  later(settings_.exit_grace_s, worker, [this](Worker& slow) { kill(slow, "did not exit"); });
}

void Pool::kill(Worker& worker, const std::string& reason) {
  if (!worker.kill_reason) {
    worker.kill_reason = reason;
    worker.lanes_lost = worker.lanes.size();
  }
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
