// `tune best`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/save/save.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/winners.hpp"

namespace tune::cli {
namespace {

std::vector<Moment> moments_asked_for(const Arguments& arguments, const Snapshot& snapshot) {
  const ExperimentState& state = snapshot.state;
  if (arguments.trial.empty()) return expect_top(state, arguments.top.value_or(1), arguments.scope);
  const TrialId trial = trial_of(arguments, snapshot);
  if (const auto moment = best_of(state.trial(trial), state, arguments.scope)) return {*moment};
  throw Error(fmt::format("trial {} has no result that can be ranked.", trial));
}

Json as_json(const std::vector<Moment>& moments, const Snapshot& snapshot, bool is_list) {
  Json trials = Json::array();
  for (const Moment& moment : moments)
    trials.push_back(best_as_json(moment, snapshot.state, snapshot.dir));
  return is_list ? Json{{"trials", std::move(trials)}} : trials.front();
}

void save(const Moment& moment, const Snapshot& snapshot, const Arguments& arguments) {
  const SavedFolder saved = save_result(moment, snapshot, arguments.out, installation());
  for (const std::string& warning : saved.warnings) std::cerr << "tune: " << warning << '\n';
  if (arguments.json) return;
  std::cout << fmt::format("Saved trial {} to {}: {}\n", moment.trial->id,
                           printable(arguments.out, 1000),
                           printable(fmt::to_string(fmt::join(saved.names, ", ")), 1000));
}

}  // namespace

int best_command(const Arguments& arguments) {
  const Snapshot snapshot = read_snapshot(ExperimentDir(arguments.run.dir));
  const ExperimentState& state = snapshot.state;
  const std::vector<Moment> moments = moments_asked_for(arguments, snapshot);
  const Moment& best = moments.front();
  const auto confirmation = read_confirmation(snapshot);
  if (!arguments.out.empty()) {
    save(best, snapshot, arguments);
    const Rerun* winner = confirmation ? confirmation->settled_winner() : nullptr;
    if (winner != nullptr && winner->original() != best.trial->id) {
      std::cerr << fmt::format(
          "tune: these are trial {}'s weights, but trial {}'s config did better on fresh seeds. To "
          "ship that one, run `tune retrain` and save its directory.\n",
          best.trial->id, winner->original());
    }
  }

  if (arguments.json) {
    Json json = as_json(moments, snapshot, arguments.top.has_value());
    if (confirmation) json["confirmation"] = confirmation->json();
    std::cout << to_text(json, 2) << '\n';
  } else {
    std::cout << (arguments.top ? describe_top(moments, state, snapshot.dir)
                                : describe_best(best, state, snapshot.dir))
              << (confirmation ? confirmation->describe()
                               : suggest_confirming(state, snapshot.dir));
  }
  if (const auto flaw = find_bad_retraining(*best.trial, state))
    std::cerr << "tune: " << *flaw << '\n';
  const auto path = checkpoint_in_journal(best, snapshot.dir);
  if (path && !checkpoint_on_disk(best, snapshot.dir)) {
    std::cerr << fmt::format("tune: its checkpoint was {}, which is no longer there.\n",
                             printable(path->string(), 1000));
  }
  return 0;
}

}  // namespace tune::cli
