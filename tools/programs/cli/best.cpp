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
#include "tune/views/front.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/winners.hpp"

namespace tune::cli {
namespace {

bool asks_for_front(const Arguments& arguments, const ExperimentState& state) {
  return has_front(state) && arguments.trial.empty() && !arguments.top && arguments.out.empty();
}

std::vector<Moment> moments_asked_for(const Arguments& arguments, const Snapshot& snapshot) {
  const ExperimentState& state = snapshot.state;
  if (!arguments.trial.empty()) {
    const TrialState& trial = state.trial(trial_of(arguments.trial, snapshot));
    return {named_result(trial, arguments.iteration, state, arguments.scope)};
  }
  if (!arguments.out.empty())
    return {expect_winner(state, "Name the one to save with --trial.", arguments.scope)};
  std::vector<Moment> top = expect_top(state, arguments.top.value_or(1), arguments.scope);
  return asks_for_front(arguments, state) ? pareto_front(state, arguments.scope) : top;
}

void show_nearest(const Arguments& arguments, const Snapshot& snapshot) {
  const Moment nearest = snapshot.state.leader(arguments.scope).value();
  if (arguments.json) {
    std::cout << to_text({{"trials", Json::array()},
                          {"nearest", best_as_json(nearest, snapshot.state, snapshot.dir)}},
                         2)
              << '\n';
  } else {
    std::cout << describe_best(nearest, snapshot.state, snapshot.dir);
  }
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
  std::optional<Goal> goal;
  if (!arguments.mode.empty())
    goal = {.metric = arguments.metric, .maximise = arguments.mode == "max"};
  const Snapshot snapshot = read_snapshot(ExperimentDir(arguments.run.dir), nullptr, goal);
  const ExperimentState& state = snapshot.state;
  if (const auto complaint = find_none_feasible(state, arguments.scope);
      complaint && arguments.trial.empty()) {
    show_nearest(arguments, snapshot);
    throw Error(*complaint);
  }
  const std::vector<Moment> moments = moments_asked_for(arguments, snapshot);
  const bool is_front = asks_for_front(arguments, state);
  const Moment& best = moments.front();
  const auto confirmation = goal ? std::nullopt : read_confirmation(snapshot);
  if (!arguments.out.empty()) {
    save(best, snapshot, arguments);
    const Rerun* winner = confirmation ? confirmation->settled_winner() : nullptr;
    if (winner != nullptr && winner->original() != best.trial->id && !has_front(state)) {
      std::cerr << fmt::format(
          "tune: these are trial {}'s weights, but trial {}'s config did better on fresh seeds. To "
          "ship that one, run `tune retrain` and save its directory.\n",
          best.trial->id, winner->original());
    }
  }

  if (arguments.json) {
    Json json = as_json(moments, snapshot, arguments.top || is_front);
    if (confirmation) json["confirmation"] = confirmation->json();
    std::cout << to_text(json, 2) << '\n';
  } else {
    const auto describe_list = is_front ? describe_front : describe_top;
    std::cout << (is_front || arguments.top ? describe_list(moments, state, snapshot.dir)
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
