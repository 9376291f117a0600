#include "tune/pool/pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/pool/device_fault.hpp"
#include "tune/pool/inbox.hpp"
#include "tune/pool/leak_watch.hpp"
#include "tune/pool/worker_log.hpp"

namespace tune {

struct Pool::Worker {
  explicit Worker(Disk& disk) : log(disk) {}

  WorkerId id;
  Resources request;
  Placement placement;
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
  return {.pid = worker.process->pid(),
          .gpus = allocator_.visible_devices(worker.placement),
          .trainable = settings_.trainable};
}

void Pool::send(TrialId trial, const protocol::Order& order) {
  Worker& worker = *lent_.at(trial);
  if (worker.process->send(protocol::encode(worker.attempt.value(), order))) return;
  later(0, worker, [this](Worker& deaf) { expel(deaf, "sent messages but read no answers"); });
}

std::string Pool::release(TrialId trial, const protocol::Finished& finished) {
  Worker& worker = take_back(trial);
  const bool has_device_fault =
      finished.error && classify_device_fault(*finished.error) != DeviceFault::none;
  const bool leaks = worker.host_memory.is_leaking(finished.host_bytes.value_or(0)) ||
                     worker.device_memory.is_leaking(finished.device_bytes.value_or(0));
  const bool is_sound = !finished.spoilt.value_or(false) && !has_device_fault && !leaks;
  if (leaks && settings_.reuse && !std::exchange(has_told_of_leak_, true)) {
    loop_->after(0, [this, trial] { listener_->on_leak(trial); });
  }
  if (settings_.reuse && is_sound && !worker.is_leaving) {
    idle_.push_back(&worker);
  } else {
    dismiss(worker);
  }
  return worker.log.tail();
}

std::string Pool::revoke(TrialId trial) {
  Worker& worker = take_back(trial);
  kill(worker);
  return worker.log.tail();
}

void Pool::dismiss_idle() {
  while (!idle_.empty()) dismiss(*idle_.back());
}

Pool::Worker& Pool::launch(const Resources& request) {
  auto owner = std::make_unique<Worker>(*disk_);
  Worker& worker = *owner;
  worker.id = std::exchange(next_id_, {next_id_.value + 1});
  worker.request = request;
  worker.placement = allocator_.find(request).value();

  Launch launch = settings_.launch;
  launch.environment["CUDA_VISIBLE_DEVICES"] = allocator_.visible_devices(worker.placement);
  for (const char* variable : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                               "NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS"}) {
    launch.environment[variable] =
        std::to_string(std::max<std::int64_t>(request.cpu / whole_share, 1));
  }
  worker.process = launcher_->launch(
      launch, {.on_input = [this, &worker](std::string_view bytes) { on_input(worker, bytes); },
               .on_output = [&worker](std::string_view bytes) { worker.log.write(bytes); },
               .on_exit = [this, &worker](const std::string& how) { on_exit(worker, how); }});
  allocator_.take(worker.placement);
  workers_[worker.id] = std::move(owner);
  return worker;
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
      listener_->on_message(attempt->trial, std::move(message));
    }
  }
}

void Pool::greet(Worker& worker, const protocol::Hello& hello) {
  if (hello.error) {
    // Once a worker has run, it is no fault of the config, but of an edit or of the machine.
    if (!has_ever_started_) throw UsageError("trainable: " + *hello.error);
    expel(worker, "could not start: " + *hello.error);
    return;
  }
  settings_.trainable = choose_trainable(settings_, hello);
  worker.has_greeted = has_ever_started_ = true;
  listener_->on_ready(worker.attempt.value().trial);
}

void Pool::on_exit(Worker& worker, const std::string& how) {
  const auto owner = std::move(workers_.extract(worker.id).mapped());
  std::erase(idle_, &worker);
  allocator_.give_back(worker.placement);
  report_loss(worker, how);
  listener_->on_room();
}

void Pool::expel(Worker& worker, const std::string& offence) {
  kill(worker);
  report_loss(worker, offence);
}

void Pool::report_loss(Worker& worker, const std::string& what) {
  if (!worker.attempt) return;
  const TrialId trial = worker.attempt->trial;
  const std::string output = take_back(trial).log.tail();
  // A program that cannot start at all is one error, not one for each trial.
  if (!has_ever_started_) {
    throw Error(fmt::format("{} {} before it took a trial. Does its main call tune::serve?{}{}",
                            settings_.launch.command.front(), what,
                            output.empty() ? "" : " It printed:\n", output));
  }
  listener_->on_lost(trial, {.error = "the worker " + what, .output = output});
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
