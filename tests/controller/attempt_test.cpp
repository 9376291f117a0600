#include "tune/controller/attempt.hpp"

#include <doctest/doctest.h>

#include <array>
#include <map>
#include <set>
#include <stdexcept>

using namespace tune;
using namespace tune::attempt;

namespace {

using enum Phase;
using Next = Verdict::Next;

constexpr std::array phase_names{"launching",  "preparing", "training",    "deciding", "saving",
                                 "committing", "finishing", "cleaning_up", "ended"};
constexpr std::array effect_names{"ChooseStart",     "RecordStart", "Send",          "JudgeResult",
                                  "JudgeLateResult", "JudgeReturn", "RecordVerdict", "CommitSave",
                                  "DiscardSave",     "KillWorker",  "Complete",      "Fail",
                                  "Cancel"};
constexpr std::array order_names{"Start", "Save", "Proceed", "Halt"};
static_assert(phase_names.size() == static_cast<std::size_t>(ended) + 1);
static_assert(effect_names.size() == std::variant_size_v<Effect>);

std::string name_of(Phase phase) { return phase_names.at(static_cast<std::size_t>(phase)); }

// As in "saving: Send(Save)", or "impossible".
std::string outcome_of(const State& state, const Event& event) try {
  const Step taken = step(state, event);
  std::string text = name_of(taken.state.phase) + ':';
  for (const Effect& effect : taken.effects) {
    text += std::string(" ") + effect_names.at(effect.index());
    if (const auto* send = std::get_if<Send>(&effect))
      text += std::string("(") + order_names.at(send->order.index()) + ')';
    if (const auto* fail = std::get_if<Fail>(&effect)) text += '(' + name_of(fail->phase) + ')';
  }
  return taken.state.held_failure && taken.state.phase != ended ? text + " held" : text;
} catch (const std::logic_error&) {
  return "impossible";
}

struct Row {
  Row(Event its_event, std::string by_default, std::map<Phase, std::string> by_phase)
      : event(std::move(its_event)),
        otherwise(std::move(by_default)),
        outcomes(std::move(by_phase)) {}

  Event event;
  // In every other phase but `ended`. A "*" stands for that phase.
  std::string otherwise;
  std::map<Phase, std::string> outcomes;
};

const std::vector<Row>& table() {
  static const std::vector<Row> rows{
      {WorkerReady{}, "impossible", {{launching, "preparing: ChooseStart"}}},
      {StartChosen{}, "impossible", {{preparing, "training: RecordStart Send(Start)"}}},
      {StartChosen{{.is_at_limit = true}},
       "impossible",
       {{preparing, "finishing: RecordStart Send(Start)"}}},
      {protocol::Tracking{}, "*:", {}},
      {protocol::Report{},
       "*: KillWorker",
       {{training, "deciding: JudgeResult"}, {finishing, "deciding: JudgeLateResult"}}},
      {protocol::Closing{},
       "*: KillWorker",
       {{training, "deciding: JudgeReturn"}, {finishing, "deciding: JudgeReturn"}}},
      {Verdict{}, "impossible", {{deciding, "training: Send(Proceed)"}}},
      {Verdict{.next = Next::pause},
       "impossible",
       {{deciding, "cleaning_up: RecordVerdict Send(Halt)"}}},
      {Verdict{.next = Next::stop},
       "impossible",
       {{deciding, "cleaning_up: RecordVerdict Send(Halt)"}}},
      {Verdict{.next = Next::finish},
       "impossible",
       {{deciding, "finishing: RecordVerdict Send(Proceed)"}}},
      {Verdict{.next = Next::let_return},
       "impossible",
       {{deciding, "cleaning_up: RecordVerdict Send(Proceed)"}}},
      {Verdict{.next = Next::stop, .save = protocol::Save{}},
       "impossible",
       {{deciding, "saving: Send(Save)"}}},
      {protocol::Saved{}, "*: KillWorker", {{saving, "committing: CommitSave"}}},
      {SaveCommitted{}, "impossible", {{committing, "training: Send(Proceed)"}}},
      {protocol::Finished{},
       "*: KillWorker",
       {{training, "ended: Complete"},
        {finishing, "ended: Complete"},
        {cleaning_up, "ended: Complete"}}},
      {WorkerFailed{},
       "ended: Fail(*)",
       {{preparing, "preparing: held"},
        {deciding, "deciding: held"},
        {saving, "ended: DiscardSave Fail(saving)"},
        {committing, "committing: held"}}},
      {Rejected{},
       "impossible",
       {{preparing, "launching: KillWorker"},
        {deciding, "training: KillWorker"},
        {committing, "saving: KillWorker"}}},
      {TimedOut{},
       "*: KillWorker",
       {{preparing, "preparing:"}, {deciding, "deciding:"}, {committing, "committing:"}}},
      {Cancelled{},
       "ended: KillWorker Cancel",
       {{saving, "ended: KillWorker DiscardSave Cancel"}}}};
  return rows;
}

}  // namespace

TEST_CASE("every phase of an attempt meets every event as the table says") {
  std::set<std::size_t> events;
  for (const Row& row : table()) {
    events.insert(row.event.index());
    for (std::size_t index = 0; index < phase_names.size(); ++index) {
      const auto phase = static_cast<Phase>(index);
      std::string expected = row.outcomes.contains(phase) ? row.outcomes.at(phase) : row.otherwise;
      if (const auto star = expected.find('*'); star != std::string::npos)
        expected.replace(star, 1, name_of(phase));
      INFO("row ", &row - table().data(), " in ", name_of(phase));
      CHECK(outcome_of({.phase = phase}, row.event) == (phase == ended ? "ended:" : expected));
    }
  }
  CHECK(events.size() == std::variant_size_v<Event>);
}

TEST_CASE("a failure that is held takes effect with the controller's answer, and nothing is sent") {
  const auto held = [](Phase phase, Next next = Next::train) {
    return State{.phase = phase, .verdict = {.next = next}, .held_failure = Failure{}};
  };
  CHECK(outcome_of(held(preparing), StartChosen{}) == "ended: Fail(launching)");
  CHECK(outcome_of(held(deciding), Verdict{.next = Next::stop}) ==
        "ended: RecordVerdict Fail(cleaning_up)");
  CHECK(outcome_of(held(deciding), Verdict{.next = Next::stop, .save = protocol::Save{}}) ==
        "ended: Fail(training)");
  CHECK(outcome_of(held(committing), SaveCommitted{}) == "ended: Fail(training)");
  CHECK(outcome_of(held(committing, Next::pause), SaveCommitted{}) == "ended: Fail(cleaning_up)");
  CHECK(outcome_of(held(committing), Rejected{}) == "ended: DiscardSave Fail(saving)");
  CHECK(outcome_of(held(committing), Cancelled{}) == "ended: Cancel");
}

TEST_CASE("a function that ends while it saves is not paused") {
  const State state{.phase = saving, .verdict = {.next = Next::pause}};
  CHECK(step(state, protocol::Saved{.is_last = true}).state.verdict.next == Next::train);
  CHECK(step(state, protocol::Saved{}).state.verdict.next == Next::pause);
}

TEST_CASE("a trial is past its limit only once the checkpoint at that limit is committed") {
  State state{.phase = deciding};
  state = step(state, Verdict{.next = Next::finish, .save = protocol::Save{}, .is_at_limit = true})
              .state;
  CHECK_FALSE(step(state, WorkerFailed{}).state.is_past_limit);
  state = step(step(state, protocol::Saved{}).state, SaveCommitted{}).state;
  CHECK(state.is_past_limit);
  CHECK(state.phase == finishing);
}
