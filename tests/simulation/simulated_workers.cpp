#include "tests/simulation/simulated_workers.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <utility>

#include "tests/simulation/simulated_trial.hpp"

namespace tune::simulation {

class SimulatedWorkers::Worker : public std::enable_shared_from_this<Worker> {
 public:
  Worker(const Setting& setting, Random random, const Launch& launch, ProcessEvents events)
      : setting_(setting),
        random_(random),
        node_(launch.node),
        gpu_(launch.environment.at("CUDA_VISIBLE_DEVICES")),
        events_(std::move(events)) {}

  [[nodiscard]] bool is_alive() const { return is_alive_; }
  [[nodiscard]] std::size_t node() const { return node_; }
  [[nodiscard]] const std::string& gpu() const { return gpu_; }
  [[nodiscard]] std::int64_t gpu_share() const { return gpu_share_; }
  [[nodiscard]] std::int64_t lanes() const { return std::ssize(trials_); }

  void boot(bool leads_group) {
    if (leads_group) soon(0, [this] { events_.on_address("node", 1); });
    soon(0.05, [this] {
      if (!goes_wrong()) {
        write(protocol::encode(protocol::Hello{.trainables = {"simulated"},
                                               .stacks = Json{{"simulated", {"shape"}}}}));
      } else if (random_.below(2) == 0) {
        exit();
      }  // and otherwise it hangs in its import
    });
  }

  void take(const std::string& line) {
    const auto order = protocol::decode_order(std::string_view(line).substr(0, line.size() - 1));
    if (const auto* start = std::get_if<protocol::Start>(&order.body)) {
      begin(order.attempt, *start);
      return;
    }
    if (is_rogue_) return;
    require(trials_.contains(order.attempt.trial) &&
                trials_.at(order.attempt.trial)->attempt() == order.attempt,
            "an order names an attempt of the worker's");
    const std::shared_ptr<SimulatedTrial> trial = trials_.at(order.attempt.trial);
    if (std::holds_alternative<protocol::Step>(order.body)) {
      step_lanes();
    } else if (auto action = trial->take(order.body)) {
      act({trial}, std::move(*action));
    }
  }

  void hang_up() {
    if (!goes_wrong()) soon(0.02, [this] { exit(); });
  }

  void kill(bool is_forced) {
    is_killed_ = true;
    if (is_forced || random_.below(3) > 0) soon(0.02, [this] { exit(); });
  }

  void vanish() { is_alive_ = false; }

 private:
  using Trials = std::vector<std::shared_ptr<SimulatedTrial>>;

  void begin(protocol::AttemptId attempt, const protocol::Start& start) {
    const auto send = [this, attempt](const protocol::Message& message) {
      this->send(attempt, message);
    };
    const auto trial =
        std::make_shared<SimulatedTrial>(setting_, Random(random_.bits()), attempt, send);
    require(trials_.emplace(attempt.trial, trial).second, "a trial has one lane");
    SimulatedTrial::Action first = trial->begin(start);
    const ExperimentState& state = setting_.auditor.state();
    for (const auto& entry : trials_) {
      // The trial that it was killed for has failed already, and allows fewer since.
      require(is_killed_ || std::ssize(trials_) <=
                                state.trial(entry.second->id())
                                    .most_lanes.value_or(setting_.experiment.resources.lanes),
              "a worker has no more lanes than any of its trials allows");
    }
    const std::int64_t asked = setting_.experiment.resources.gpu;
    gpu_share_ =
        std::min(asked * (std::int64_t{1} << state.trial(trial->id()).enlargements), whole_share);
    setting_.auditor.check_worker({.trial = trial->id(), .number = attempt.number},
                                  std::exchange(is_used_, true));
    act({trial}, std::move(first));
  }

  void step_lanes() {
    Trials lanes;
    for (const auto& entry : trials_) lanes.push_back(entry.second);
    require(std::ranges::all_of(lanes, &SimulatedTrial::is_due), "a step waits for every lane");
    act(lanes, {.longest_s = 0.1, .perform = [this, lanes] {
                  if (std::ranges::any_of(living(lanes), &SimulatedTrial::kills_its_worker)) {
                    exit();
                    return;
                  }
                  for (const auto& lane : living(lanes)) lane->step();
                }});
  }

  [[nodiscard]] Trials living(Trials trials) const {
    std::erase_if(trials, [this](const auto& trial) {
      const auto found = trials_.find(trial->attempt().trial);
      return found == trials_.end() || found->second != trial;
    });
    return trials;
  }

  bool goes_wrong() { return random_.uniform() < setting_.fault_rate; }

  // A worker does one thing at a time. One that hangs does nothing more.
  void act(Trials trials, SimulatedTrial::Action action) {
    actions_.emplace_back(std::move(trials), std::move(action));
    if (actions_.size() == 1) act_next();
  }

  void act_next() {
    soon(actions_.front().second.longest_s, [this] {
      const Trials trials = living(actions_.front().first);
      if (!trials.empty() && (!goes_wrong() || misbehave(trials))) {
        actions_.front().second.perform();
      } else if (!living(trials).empty()) {
        return;
      }
      actions_.pop_front();
      if (!actions_.empty()) act_next();
    });
  }

  // Returns whether the worker goes on all the same.
  bool misbehave(const Trials& trials) {
    const protocol::AttemptId attempt = trials.front()->attempt();
    switch (random_.below(9)) {
      case 0:
        exit();
        return false;
      case 1:  // hangs
        return false;
      case 2: {
        const protocol::Finished failed{.error = std::array{"an exception", "CUDA out of memory",
                                                            "CUDA error: an illegal memory access"}
                                                     .at(random_.below(3)),
                                        .needs_restart = goes_wrong(),
                                        .lanes = std::ssize(trials)};
        for (const auto& trial : trials) send(trial->attempt(), failed);
        return false;
      }
      case 3:
        is_rogue_ = true;
        write("nonsense\n");
        return false;
      case 4:
        is_rogue_ = true;
        write(protocol::encode(attempt, protocol::Closing{}) +
              protocol::encode(attempt, protocol::Closing{}));
        return false;
      case 5:
        write(protocol::encode({.trial = attempt.trial, .number = attempt.number + 1},
                               protocol::Report{.metrics = {{"score", 9}, {"state", 0}}}));
        return true;
      case 6:
        soon(0.05, [this] { exit(); });
        return true;
      case 7:
        is_rogue_ = true;
        events_.on_input({});
        return false;
      default:
        events_.on_output("some output\n");
        return true;
    }
  }

  void send(protocol::AttemptId attempt, const protocol::Message& message) {
    if (std::holds_alternative<protocol::Finished>(message)) trials_.erase(attempt.trial);
    write(protocol::encode(attempt, message));
  }

  void write(std::string_view bytes) {
    const std::size_t cut = random_.below(4) == 0 ? 1 + random_.below(bytes.size() - 1) : 0;
    if (cut > 0) events_.on_input(bytes.substr(0, cut));
    events_.on_input(bytes.substr(cut));
  }

  void exit() {
    is_alive_ = false;
    events_.on_exit({.description = "died"});
  }

  void soon(double longest_s, Loop::Task task) {
    setting_.loop.after(longest_s * random_.uniform(),
                        [self = shared_from_this(), task = std::move(task)] {
                          if (self->is_alive_) task();
                        });
  }

  Setting setting_;
  Random random_;
  std::size_t node_;
  std::string gpu_;
  ProcessEvents events_;
  bool is_alive_ = true;
  bool is_killed_ = false;
  bool is_rogue_ = false;
  bool is_used_ = false;
  std::int64_t gpu_share_ = setting_.experiment.resources.gpu;

  std::map<TrialId, std::shared_ptr<SimulatedTrial>> trials_;
  // Each with the trials that it is for. The first is in hand.
  std::deque<std::pair<Trials, SimulatedTrial::Action>> actions_;
};

class SimulatedWorkers::Handle final : public Process {
 public:
  explicit Handle(std::shared_ptr<Worker> worker) : worker_(std::move(worker)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() override { worker_->vanish(); }

  [[nodiscard]] std::int64_t pid() const override { return 1; }
  bool send(std::string line) override {
    worker_->take(line);
    return true;
  }
  void drain_output() override {}
  void hang_up() override { worker_->hang_up(); }
  void kill(bool is_forced) override { worker_->kill(is_forced); }

 private:
  std::shared_ptr<Worker> worker_;
};

std::unique_ptr<Process> SimulatedWorkers::launch(const Launch& launch, ProcessEvents events) {
  const auto& worker = workers_.emplace_back(
      std::make_shared<Worker>(setting_, Random(random_.bits()), launch, std::move(events)));
  worker->boot(launch.leads_group);
  return std::make_unique<Handle>(worker);
}

void SimulatedWorkers::lose_node(std::size_t node) {
  for (const auto& worker : workers_) {
    if (worker->node() == node) worker->kill(true);
  }
}

void SimulatedWorkers::check_load() {
  std::erase_if(workers_, [](const auto& worker) { return !worker->is_alive(); });
  const Resources& request = setting_.experiment.resources;
  require((std::ssize(workers_) + request.workers - 1) / request.workers <=
              setting_.experiment.max_concurrent_trials,
          "max_concurrent_trials holds");
  require(std::ranges::all_of(workers_,
                              [&](const auto& worker) {
                                return worker->lanes() <=
                                       std::min(request.lanes,
                                                setting_.experiment.max_concurrent_trials);
                              }),
          "trials_per_worker holds");
  for (std::size_t index = 0; const Node& node : setting_.scenario.nodes) {
    std::vector<const Worker*> here;
    for (const auto& worker : workers_) {
      if (worker->node() == index) here.push_back(worker.get());
    }
    ++index;
    require(std::ssize(here) * request.cpu <= node.cpu, "the CPUs are not oversubscribed");
    for (const Gpu& gpu : node.gpus) {
      std::int64_t load = 0;
      for (const Worker* worker : here) load += worker->gpu() == gpu.id ? worker->gpu_share() : 0;
      require(load <= whole_share, "no GPU is oversubscribed");
      require(gpu.sharing != GpuSharing::exclusive ||
                  std::ranges::count(here, gpu.id, &Worker::gpu) <= 1,
              "an exclusive GPU has one process at a time");
    }
  }
}

}  // namespace tune::simulation
