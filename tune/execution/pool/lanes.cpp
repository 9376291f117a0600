#include "tune/execution/pool/lanes.hpp"

#include <algorithm>
#include <utility>

namespace tune {

void LaneState::note(const protocol::Order& order) {
  const bool may_train = std::holds_alternative<protocol::Start>(order) ||
                         std::holds_alternative<protocol::Proceed>(order);
  if (may_train && stage != Stage::ending) stage = Stage::due;
}

void LaneState::note(const protocol::Message& message) {
  if (const auto* report = std::get_if<protocol::Report>(&message)) {
    stage = report->is_last ? Stage::ending : Stage::answering;
  } else if (std::holds_alternative<protocol::Closing>(message)) {
    stage = Stage::ending;
  }
}

std::vector<protocol::AttemptId> Lanes::attempts() const {
  std::vector<protocol::AttemptId> all;
  all.reserve(lanes_.size());
  for (const LaneState& lane : lanes_) all.push_back(lane.attempt);
  return all;
}

LaneState* Lanes::find(protocol::AttemptId attempt) {
  const auto found = std::ranges::find(lanes_, attempt, &LaneState::attempt);
  return found == lanes_.end() ? nullptr : &*found;
}

LaneState* Lanes::find_known_as(protocol::AttemptId name) {
  const auto found = std::ranges::find(lanes_, std::optional(name), &LaneState::known_as);
  return found == lanes_.end() ? nullptr : &*found;
}

const LaneState& Lanes::remove(protocol::AttemptId attempt) {
  const auto found = std::ranges::find(lanes_, attempt, &LaneState::attempt);
  const LaneState& removed = last_.emplace(std::move(*found));
  lanes_.erase(found);
  return removed;
}

bool Lanes::admits(std::int64_t most_lanes) const {
  return size() < most_lanes &&
         std::ranges::all_of(
             lanes_, [this](const LaneState& lane) { return size() < lane.most_lanes; });
}

bool Lanes::has_match(const Config& config, const std::vector<std::string>& shared) const {
  return std::ranges::any_of(lanes_, [&](const LaneState& lane) {
    return lane.config && lane.config->agrees_with(config, shared);
  });
}

bool Lanes::are_due() const {
  const auto is_due = [](const LaneState& lane) { return lane.stage == LaneState::Stage::due; };
  return !empty() && std::ranges::all_of(lanes_, is_due);
}

void Lanes::note_step() {
  for (LaneState& lane : lanes_) lane.stage = LaneState::Stage::stepping;
}

void Lanes::write(std::string_view bytes) {
  for (LaneState& lane : lanes_) lane.log.write(bytes);
  if (empty() && last_) last_->log.write(bytes);
}

}  // namespace tune
