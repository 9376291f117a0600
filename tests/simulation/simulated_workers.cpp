#include "tests/simulation/simulated_workers.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/protocol/messages.hpp"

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

  void boot(bool leads_group) {
    if (leads_group) soon(0, [this] { events_.on_address("node", 1); });
    soon(0.05, [this] {
      if (!goes_wrong()) {
        write(protocol::encode(protocol::Hello{.trainables = {"simulated"}}));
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
    require(order.attempt == attempt_, "an order names the worker's attempt");
    if (std::exchange(is_late_, false)) {
      setting_.auditor.late_result_answered(attempt_.trial, iteration_);
      require(std::holds_alternative<protocol::Halt>(order.body),
              "a result past a limit stops its trial");
    } else {
      setting_.auditor.result_answered(attempt_.trial, iteration_);
    }
    if (std::exchange(has_saved_, false)) {
      setting_.auditor.save_answered(attempt_.trial, iteration_);
    }
    if (const auto* save = std::get_if<protocol::Save>(&order.body)) {
      require(has_checkpoint_ != false, "only a result that has a checkpoint is saved");
      const bool is_last = save->pausing.value_or(false) && setting_.scenario.has_summary &&
                           iteration_ == setting_.scenario.steps;
      act(0.02, [this, dir = save->dir, is_last] { write_checkpoint(dir, is_last); });
    } else if (std::holds_alternative<protocol::Halt>(order.body)) {
      act(0.02, [this] { finish(std::nullopt); });
    } else if (is_closing_) {
      act(0.02, [this] { finish(std::nullopt, summary()); });
    } else {
      const auto& proceed = std::get<protocol::Proceed>(order.body);
      is_pause_due_ |= setting_.scenario.config["scheduler"] == "turns" && iteration_ % 2 == 0;
      const bool is_last = proceed.is_at_limit || iteration_ == setting_.scenario.steps;
      require(!is_pause_due_ || has_checkpoint_ == false || is_last,
              "a pause waits only for the next checkpoint");
      take_until(proceed.until);
      act(0.1, [this] { step(); });
    }
  }

  void hang_up() {
    if (!goes_wrong()) soon(0.02, [this] { exit(); });
  }

  void kill(bool is_forced) {
    if (is_forced || random_.below(3) > 0) soon(0.02, [this] { exit(); });
  }

  void vanish() { is_alive_ = false; }

 private:
  void begin(protocol::AttemptId attempt, const protocol::Start& start) {
    const TrialState& trial = setting_.auditor.state().trial(attempt.trial);
    require(trial.status == TrialStatus::running && trial.attempts == attempt.number + 1,
            "an attempt is in the journal before it begins");
    const std::int64_t asked = setting_.experiment.resources.gpu;
    gpu_share_ = std::min(asked * (std::int64_t{1} << trial.enlargements), whole_share);
    attempt_ = attempt;
    state_ = start.seed;
    iteration_ = first_iteration_ = start.iteration;
    x_ = start.config.get<double>("x");
    is_closing_ = has_saved_ = is_late_ = false;
    until_ = 0;
    is_pause_due_ = false;
    take_until(start.until);
    setting_.auditor.check_seeds(trial, start);
    setting_.auditor.check_worker(attempt, std::exchange(is_used_, true));
    act(0.05, [this, checkpoint = start.checkpoint] {
      if (checkpoint) {
        const auto file = setting_.disk.find(*checkpoint + "/state");
        require(file != nullptr || is_superseded(), "a checkpoint is there when it is loaded");
        const TrialState& started = setting_.auditor.state().trial(attempt_.trial);
        require(!started.is_at_limit || is_superseded() ||
                    !setting_.disk.find(*checkpoint + "/closing"),
                "the code after a loop does not start from its own outcome");
        if (file) state_ = std::stoll(file->bytes);
      }
      if (setting_.scenario.tracks) send(protocol::Tracking{});
      step();
    });
  }

  // A script hears of a new {until} only when it is started again.
  void take_until(std::optional<std::int64_t> until) {
    require(
        until.has_value() == setting_.scenario.is_script && until.value_or(countless) > iteration_,
        "a script, and only a script, is told of an iteration ahead");
    if (until && until_ <= iteration_) until_ = *until;
  }

  [[nodiscard]] bool is_superseded() const {
    const TrialState& trial = setting_.auditor.state().trial(attempt_.trial);
    return trial.status != TrialStatus::running || trial.attempts != attempt_.number + 1;
  }

  void step() {
    if (iteration_ < setting_.scenario.steps) {
      is_late_ = !is_superseded() && setting_.auditor.state().trial(attempt_.trial).is_at_limit;
      ++iteration_;
      state_ = next_state(state_, x_);
      const Json score =
          state_ % 23 == 0 ? Json("NaN") : Json(x_ + (static_cast<double>(state_ % 4) / 4));
      // By "t", trials report at different times.
      const std::int64_t t = iteration_ * (1 + static_cast<std::int64_t>(3 * x_));
      protocol::Report report{.metrics = {{"score", score}, {"state", state_}, {"t", t}},
                              .endless = setting_.scenario.is_endless};
      if (const std::int64_t every = setting_.scenario.brings_every; every > 0) {
        report.has_checkpoint = has_checkpoint_ =
            setting_.scenario.is_script ? iteration_ == until_ : iteration_ % every == 0;
      }
      if (setting_.scenario.is_script) report.line = report.unit = "ms";
      send(report);
    } else if (setting_.scenario.tracks && setting_.scenario.brings_every == 0 &&
               (iteration_ > first_iteration_ || summary())) {
      is_closing_ = true;
      send(protocol::Closing{.has_summary = summary().has_value()});
    } else {
      finish(std::nullopt, summary());
    }
  }

  [[nodiscard]] std::optional<Json> summary() const {
    if (!setting_.scenario.has_summary) return std::nullopt;
    return std::make_optional<Json>(Json::object({{"score", x_}, {"state", state_}}));
  }

  void write_checkpoint(const std::string& dir, bool is_last) {
    try {
      setting_.disk.write(dir + "/state", std::to_string(state_));
      setting_.disk.write(dir + "/more/weights", "weights");
      if (is_closing_) setting_.disk.write(dir + "/closing", "");
    } catch (const SystemError& error) {
      // Half of the trainables never look at whether a write worked.
      if (random_.below(2) == 0) {
        finish(error.what());
        return;
      }
    }
    has_saved_ = true;
    send(protocol::Saved{.is_last = is_last});
  }

  void finish(std::optional<std::string> error, std::optional<Json> summary = {}) {
    send(protocol::Finished{
        .error = std::move(error), .needs_restart = goes_wrong(), .summary = std::move(summary)});
  }

  bool goes_wrong() { return random_.uniform() < setting_.fault_rate; }

  void act(double longest_s, Loop::Task action) {
    soon(longest_s, [this, action = std::move(action)] {
      if (!goes_wrong() || misbehave()) action();
    });
  }

  // Returns whether the worker goes on all the same.
  bool misbehave() {
    switch (random_.below(9)) {
      case 0:
        exit();
        return false;
      case 1:  // hangs
        return false;
      case 2:
        finish(
            std::array{"an exception", "CUDA out of memory", "CUDA error: an illegal memory access"}
                .at(random_.below(3)));
        return false;
      case 3:
        is_rogue_ = true;
        write("nonsense\n");
        return false;
      case 4:
        is_rogue_ = true;
        write(protocol::encode(attempt_, protocol::Closing{}) +
              protocol::encode(attempt_, protocol::Closing{}));
        return false;
      case 5:
        write(protocol::encode({.trial = attempt_.trial, .number = attempt_.number + 1},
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

  void send(const protocol::Message& message) { write(protocol::encode(attempt_, message)); }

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
  bool is_rogue_ = false;
  bool is_used_ = false;
  std::int64_t gpu_share_ = setting_.experiment.resources.gpu;

  protocol::AttemptId attempt_;

  std::int64_t state_ = 0;
  std::int64_t iteration_ = 0;
  std::int64_t first_iteration_ = 0;
  std::int64_t until_ = 0;
  bool is_pause_due_ = false;
  std::optional<bool> has_checkpoint_;
  double x_ = 0;
  bool is_closing_ = false;
  bool has_saved_ = false;
  bool is_late_ = false;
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
