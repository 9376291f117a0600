#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/execution/pool/worker_log.hpp"
#include "tune/protocol/messages.hpp"

namespace tune {

/// One attempt's lane on a worker, as the pool sees it.
struct LaneState {
  enum class Stage : std::uint8_t {
    /// It has not been sent its Start.
    reserved,
    /// Its last order lets it train, at the worker's next Step.
    due,
    stepping,
    /// It has reported, and may save or end before it trains again.
    answering,
    /// It has reported its last result.
    ending
  };

  protocol::AttemptId attempt;
  WorkerLog log;
  /// The most lanes that its worker may fill.
  std::int64_t most_lanes = 1;
  /// Only where it may have neighbours.
  std::optional<Config> config;
  Stage stage = Stage::reserved;
  /// How the worker names the attempt, from its Start on.
  std::optional<protocol::AttemptId> known_as;

  void note(const protocol::Order& order);
  void note(const protocol::Message& message);
};

/// The attempts on one worker: up to `trials_per_worker` of them.
class Lanes {
 public:
  [[nodiscard]] bool empty() const { return lanes_.empty(); }
  [[nodiscard]] std::int64_t size() const { return std::ssize(lanes_); }
  [[nodiscard]] std::vector<protocol::AttemptId> attempts() const;
  /// Null if the attempt is not here.
  [[nodiscard]] LaneState* find(protocol::AttemptId attempt);
  /// The same, by the worker's name for it.
  [[nodiscard]] LaneState* find_known_as(protocol::AttemptId name);
  /// The one that left last, or null.
  [[nodiscard]] const LaneState* last() const { return last_ ? &*last_ : nullptr; }

  void add(LaneState lane) { lanes_.push_back(std::move(lane)); }
  /// Returns `last`.
  const LaneState& remove(protocol::AttemptId attempt);

  /// Whether there is room for one more that allows a worker `most_lanes`.
  [[nodiscard]] bool admits(std::int64_t most_lanes) const;
  /// Whether a lane agrees with `config` on the parameters at those paths.
  [[nodiscard]] bool has_match(const Config& config, const std::vector<std::string>& shared) const;

  /// Whether there are lanes, and all of them wait for a Step.
  [[nodiscard]] bool are_due() const;
  void note_step();

  /// Writes the worker's output to each lane's log; with none, to that of the last to leave.
  void write(std::string_view bytes);

 private:
  std::list<LaneState> lanes_;
  std::optional<LaneState> last_;
};

}  // namespace tune
