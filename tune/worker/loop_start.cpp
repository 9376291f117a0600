#include "tune/worker/loop_start.hpp"

#include <map>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/random.hpp"

namespace tune::worker {
namespace {

constexpr const char* at_track = "track";
constexpr const char* at_read = "iteration";

// What this process has found out about each place that reads `iteration`.
std::map<std::string, std::string>& known_sites() {
  static std::map<std::string, std::string> sites;
  return sites;
}

}  // namespace

LoopStart::LoopStart(const protocol::Start& start)
    : saved_(start.checkpoint ? read_generators(*start.checkpoint) : Json()),
      earlier_(saved_.is_object() ? saved_.value("loop", Json::object()) : Json::object()),
      seed_(earlier_.value("seed", start.seed)),
      is_resuming_(start.reason == StartReason::resumed) {
  const std::int64_t loop_seed = start.loop_seed.value_or(start.seed);
  if (!is_resuming_ && loop_seed != seed_) new_seed_ = loop_seed + start.rank.value_or(0);
  // Another program may have saved it.
  if (start.reason == StartReason::restored) earlier_ = Json::object();
}

std::int64_t LoopStart::stream() const {
  if (new_seed_) return static_cast<std::int64_t>(*new_seed_);
  return is_resuming_ ? earlier_.value("stream", seed_) : seed_;
}

GeneratorLoad LoopStart::generator_load(bool may_defer) {
  return {.restores = is_resuming_,
          .new_seed = new_seed_,
          .deferred = may_defer ? &deferred_ : nullptr};
}

void LoopStart::on_track(std::function<Json()> generators) {
  if (generators) tracked_.push_back(std::move(generators));
  await_loop();
  if (awaits_step_) return;
  const bool is_at_track =
      earlier_.empty() ? is_resuming_ : earlier_.value("begins", Json()) == at_track;
  if (is_at_track) begin();
  mark_ = snapshot();
}

void LoopStart::on_checkpoint_read() {
  await_loop();
  mark_ = snapshot();
}

void LoopStart::await_loop() {
  ++tracks_;
  is_pending_ = true;
  first_read_.reset();
  begins_.reset();
  if (!awaits_step_) set_up_at_track_ = generator_states();
}

void LoopStart::on_read(const std::string& site) {
  if (tracks_ == 0 || awaits_step_) return;
  if (reports_ > 0) {
    // At the top of the loop, nothing has been drawn since the report.
    if (!begins_ && site == first_read_) decide(snapshot() == mark_ ? at_read : at_track);
    return;
  }
  if (first_read_) return;
  first_read_ = site;
  set_up_at_read_ = generator_states();
  if (snapshot() == mark_) {
    begins_ = at_read;
  } else if (const Json before = earlier_.value("begins", Json()); before.is_string()) {
    begins_ = before.get<std::string>();
  } else if (const auto known = known_sites().find(site); known != known_sites().end()) {
    begins_ = known->second;
  }
  begin();
}

void LoopStart::on_report() {
  if (++reports_ > 1) {
    // It read `iteration` only once, before its loop.
    if (!begins_) decide(at_read);
    return;
  }
  if (!first_read_ && !begins_) begins_ = at_track;
  begin();
  if (!begins_) mark_ = snapshot();
}

void LoopStart::on_first_step() {
  begins_ = at_read;
  if (tracks_ == 0) return;
  set_up_at_read_ = generator_states();
  begin();
}

Json LoopStart::record() const {
  const Json& set_up = begins_ == at_read ? set_up_at_read_ : set_up_at_track_;
  return {{"seed", seed_},
          {"stream", stream()},
          {"begins", begins_ ? Json(*begins_) : Json()},
          {"tracks", tracks_},
          {"set_up", Random(0).split(to_text(set_up)).below(1U << 31U)}};
}

Json LoopStart::snapshot() const {
  Json states = Json::array({generator_states()});
  for (const auto& generators : tracked_) states.push_back(generators());
  return states;
}

void LoopStart::begin() {
  if (!is_pending_ || (reports_ == 0 && tracks_ < earlier_.value("tracks", 0))) return;
  is_pending_ = false;
  if (is_resuming_ && saved_.is_object()) all_runtimes().load_generators(saved_);
  if (new_seed_) all_runtimes().seed(*new_seed_);
  for (const auto& load : std::exchange(deferred_, {})) load();
}

void LoopStart::decide(const char* where) { begins_ = known_sites()[first_read_.value()] = where; }

}  // namespace tune::worker
