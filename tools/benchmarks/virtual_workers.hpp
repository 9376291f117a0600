#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "tune/config/experiment_reader.hpp"
#include "tune/core/loop.hpp"
#include "tune/execution/pool/launcher.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"
#include "tune/store/disk.hpp"

namespace tune::simulation {

/// Workers in virtual time that never fail. Each trial reports a list of values, one a step: each
/// as "loss", or as its metrics if it is an object. With a disk, it can be saved there, in no time.
class VirtualWorkers final : public Launcher {
 public:
  struct Trainable {
    /// Called once a trial.
    std::function<Json(const Config&)> losses;
    /// Called as a step begins.
    std::function<double()> step_s;
    Disk* disk = nullptr;
  };

  VirtualWorkers(Loop& loop, Trainable trainable)
      : loop_(&loop), trainable_(std::move(trainable)) {}

  std::unique_ptr<Process> launch(const Launch& /*launch*/, ProcessEvents events) override {
    return std::make_unique<Worker>(*this, std::move(events));
  }

 private:
  // The loop must not go on once one of these is destroyed, other than by its own exit.
  class Worker final : public Process {
   public:
    Worker(VirtualWorkers& all, ProcessEvents events) : all_(&all), events_(std::move(events)) {
      say(0, protocol::encode(protocol::Hello{.trainables = {"virtual"}}));
    }

    [[nodiscard]] std::int64_t pid() const override { return 1; }
    void drain_output() override {}
    void kill(bool /*is_forced*/) override { throw Error("a virtual worker was killed."); }
    void hang_up() override {
      all_->loop_->after(0, [on_exit = events_.on_exit] { on_exit({}); });
    }

    bool send(std::string line) override {
      line.pop_back();
      const auto [attempt, order] = protocol::decode_order(line);
      if (const auto* start = std::get_if<protocol::Start>(&order)) {
        losses_ = &all_->losses_[attempt.trial];
        if (losses_->is_null()) *losses_ = all_->trainable_.losses(start->config);
        step_ = static_cast<std::size_t>(start->iteration);
        if (all_->trainable_.disk != nullptr)
          say(0, protocol::encode(attempt, protocol::Tracking{}));
      }
      if (const auto* save = std::get_if<protocol::Save>(&order)) {
        all_->trainable_.disk->write(save->dir + "/state", "");
        say(0, protocol::encode(attempt, protocol::Saved{}));
      } else if (std::holds_alternative<protocol::Halt>(order) || step_ == losses_->size()) {
        say(0, protocol::encode(attempt, protocol::Finished{}));
      } else {
        const Json& value = losses_->at(step_++);
        const Json metrics = value.is_object() ? value : Json{{"loss", value}};
        say(all_->trainable_.step_s(),
            protocol::encode(attempt, protocol::Report{.metrics = metrics}));
      }
      return true;
    }

   private:
    void say(double after_s, std::string line) {
      all_->loop_->after(after_s, [this, line = std::move(line)] { events_.on_input(line); });
    }

    VirtualWorkers* all_;
    ProcessEvents events_;
    Json* losses_ = nullptr;
    std::size_t step_ = 0;
  };

  Loop* loop_;
  Trainable trainable_;
  std::map<TrialId, Json> losses_;
};

/// The experiment that has these members, and by default minimises "loss".
inline Experiment virtual_experiment(Json members) {
  Registry registry;
  add_searchers(registry);
  add_schedulers(registry);
  registry.trainables["virtual"] = "/virtual";
  members["trainable"] = "virtual";
  members.emplace("metric", "loss");
  members.emplace("mode", "min");
  members.emplace("num_samples", -1);
  return read_experiment(Spec(std::move(members), "/"), registry);
}

}  // namespace tune::simulation
