#include "tests/fuzz/targets.hpp"

#include <fmt/format.h>

#include <sstream>
#include <stdexcept>

#include "tune/config/config_text.hpp"
#include "tune/config/experiment_reader.hpp"
#include "tune/controller/checkpoint_policy.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/json_text.hpp"
#include "tune/execution/pool/inbox.hpp"
#include "tune/formats/safetensors.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"
#include "tune/store/checksum.hpp"
#include "tune/store/journal_line.hpp"

namespace tune::fuzz {
namespace {

Experiment read(Json document) {
  static const Registry registry = [] {
    Registry made;
    add_searchers(made);
    add_schedulers(made);
    made.trainables["noop"] = "/noop";
    return made;
  }();
  return read_experiment(Spec(std::move(document), "/"), registry);
}

void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

void config(std::string_view bytes) {
  const Experiment experiment = read(parse_config_text(bytes));
  try {
    const Experiment again = read(parse_json(to_text(experiment.resolved)));
    expect(again.resolved == experiment.resolved, "a resolved config reads as itself");
  } catch (const Error& error) {
    expect(false, error.what());
  }
  const ExperimentState state(experiment.problem.objective);
  for (const std::int64_t trial : {std::int64_t{0}, experiment.max_trials - 1}) {
    const Suggestion suggestion = experiment.searcher->suggest({trial}, state);
    expect(std::get<Config>(suggestion).json().is_object(), "a config is an object");
  }
}

// Lines get their checksum here, or the fuzzer would never get past it.
void journal(std::string_view bytes) {
  const auto under = [](const char* scheduler) {
    return read(
        {{"trainable", "noop"}, {"metric", "score"}, {"mode", "max"}, {"scheduler", scheduler}});
  };
  const Experiment asha = under("asha");
  const Experiment median = under("median");
  CheckpointPolicy policy({}, asha.problem.objective);
  ExperimentState state(asha.problem.objective);
  std::istringstream lines{std::string(bytes)};
  for (std::string text; std::getline(lines, text);) {
    if (!text.ends_with("\"}")) text += fmt::format(R"(,"crc":"{:08x}"}})", checksum(text));
    const JournalLine line = decode_line(text);
    state.apply(line.fact, line.elapsed_s);
    for (Observer* observer :
         {static_cast<Observer*>(&policy), static_cast<Observer*>(asha.scheduler.get()),
          static_cast<Observer*>(median.scheduler.get())}) {
      observer->observe(line.fact, state);
    }
  }
  for (const TrialState& trial : state.trials()) {
    for (const CheckpointName& name : policy.surplus(trial, state, Scheduler())) {
      expect(state.find(name) != nullptr, "what is surplus exists");
    }
    expect(trial.end_reason != EndReason::stop_condition || trial.progress.last,
           "a trial that met `stop` has a result");
    if (!trial.progress.last) continue;
    asha.scheduler->decide(trial, state);
    median.scheduler->decide(trial, state);
  }
}

// A zero byte marks where one read from the socket ends.
void messages(std::string_view bytes) {
  Inbox inbox;
  bool has_greeted = false;
  std::istringstream reads{std::string(bytes)};
  for (std::string piece; std::getline(reads, piece, '\0');) {
    if (piece.starts_with(R"({"type":"start")")) {
      protocol::decode_order(piece);
      continue;
    }
    inbox.append(piece);
    has_greeted = has_greeted || inbox.take_hello();
    if (!has_greeted) continue;
    const std::vector<protocol::AttemptId> lanes{{}, {.trial = TrialId{1}}};
    for (const auto& message : inbox.take(lanes)) {
      const std::string line = protocol::encode({}, message.body);
      expect(protocol::encode({}, protocol::decode_message(line).body) == line,
             "a message reads as itself");
    }
  }
}

void tensors(std::string_view bytes) {
  for (const auto& entry : safetensors::parse(bytes).tensors) {
    const std::string_view data = entry.second.bytes;
    expect(data.begin() >= bytes.begin() && data.end() <= bytes.end(),
           "a tensor lies inside its file");
  }
}

template <void (*Read)(std::string_view)>
bool takes(std::string_view bytes) {
  try {
    Read(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{{"config", takes<config>},
                                                 {"journal", takes<journal>},
                                                 {"protocol", takes<messages>},
                                                 {"safetensors", takes<tensors>}};
  return all;
}

}  // namespace tune::fuzz
