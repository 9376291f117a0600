#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "tests/simulation/simulated_workers.hpp"
#include "tune/protocol/messages.hpp"

namespace tune::simulation {

/// One attempt on a simulated worker: the trainable's side of the protocol, which checks each
/// order.
class SimulatedTrial {
 public:
  using Send = std::function<void(const protocol::Message&)>;

  /// What an order calls for, and how long that may take.
  struct Action {
    double longest_s;
    std::function<void()> perform;
  };

  SimulatedTrial(const SimulatedWorkers::Setting& setting, Random random,
                 protocol::AttemptId attempt, Send send)
      : setting_(setting), random_(random), attempt_(attempt), send_(std::move(send)) {}

  /// As the lines name it.
  [[nodiscard]] protocol::AttemptId attempt() const { return attempt_; }
  /// As the journal does, which differs for a rerun. It is set by `begin`.
  [[nodiscard]] TrialId id() const { return id_; }
  /// Whether it is a lane that waits for a Step.
  [[nodiscard]] bool is_due() const { return is_due_; }
  [[nodiscard]] bool kills_its_worker() const {
    return setting_.scenario.is_fatal(x_) && iteration_ == 1;
  }

  Action begin(const protocol::Start& start);
  std::optional<Action> take(const protocol::Order& order);
  void step();

 private:
  void take_until(std::optional<std::int64_t> until);
  [[nodiscard]] bool is_superseded() const;
  [[nodiscard]] std::optional<Json> summary() const;
  void write_checkpoint(const std::string& dir, bool is_last);
  void finish(std::optional<std::string> error, std::optional<Json> summary = {});

  SimulatedWorkers::Setting setting_;
  Random random_;
  protocol::AttemptId attempt_;
  Send send_;

  TrialId id_;
  // Its own iteration, less the journal's.
  std::int64_t offset_ = 0;
  std::int64_t state_ = 0;
  std::int64_t iteration_ = 0;
  std::int64_t first_iteration_ = 0;
  std::int64_t until_ = 0;
  std::optional<bool> has_checkpoint_;
  double x_ = 0;
  bool is_lane_ = false;
  bool is_due_ = false;
  bool is_pause_due_ = false;
  bool is_closing_ = false;
  bool has_saved_ = false;
  bool is_late_ = false;
};

}  // namespace tune::simulation
