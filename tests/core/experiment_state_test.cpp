#include "tests/experiments.hpp"
#include "tests/fixtures.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/views/history.hpp"

using namespace tune;
using doctest::Contains;

TEST_CASE("a result counts until its iteration is reported again") {
  struct Scores {
    Scores(const Result& result, const ExperimentState& /*state*/)
        : score(result.metrics.at("score")) {}
    int score;
  };
  History<Scores> history;
  test::Chronicle run(test::experiment_with(""), history);
  const TrialState& trial = run.start_new();
  const auto curve = [&] {
    std::vector<int> scores;
    for (const Scores& row : history.rows_of(trial.id)) scores.push_back(row.score);
    return scores;
  };
  const auto best = [&](Scope scope) { return run.state().best(scope).value().result->iteration; };
  run.report(trial, {{"score", 2}});
  run.save(trial);
  for (const int score : {1, 9, 3}) run.report(trial, {{"score", score}});

  run.restart(trial);
  CHECK(trial.iteration() == 1);
  CHECK(curve() == std::vector{2, 1, 9, 3});
  CHECK(best(Scope::all) == 3);
  CHECK(best(Scope::checkpointed) == 1);

  run.report(trial, {{"score", 0}});
  CHECK(curve() == std::vector{2, 0, 9, 3});
  CHECK(best(Scope::all) == 3);
  run.report(trial, {{"score", 1}});
  CHECK(curve() == std::vector{2, 0, 1, 3});
  CHECK(best(Scope::all) == 4);

  SUBCASE("a failure keeps the old results that are ahead") {
    run.record(AttemptFailed{.trial = trial.id});
    CHECK(curve() == std::vector{2, 0, 1, 3});
    CHECK(best(Scope::last) == 4);
  }
  SUBCASE("an earlier end voids them") {
    run.record(TrialEnded{.trial = trial.id, .reason = EndReason::finished});
    CHECK(curve() == std::vector{2, 0, 1});
    CHECK(best(Scope::all) == 1);
    CHECK(best(Scope::last) == 3);
  }
}

TEST_CASE("when the best is superseded, the best of the old results ahead takes its place") {
  Observer nobody;
  test::Chronicle run(test::experiment_with(""), nobody);
  const TrialState& trial = run.start_new();
  for (const int score : {10, 3, 9, 8, 1}) run.report(trial, {{"score", score}});
  run.restart(trial);
  for (const int best : {9, 9, 8, 2, 2}) {
    run.report(trial, {{"score", 2}});
    CHECK(run.state().best().value().result->metrics.at("score") == best);
  }
}

TEST_CASE("a fact that cannot follow the others is refused") {
  Observer nobody;
  test::Chronicle run(test::experiment_with(""), nobody);
  const TrialId id = run.start_new().id;
  const auto refusal = [&](const Fact& fact) { return test::error_of([&] { run.record(fact); }); };
  CHECK(refusal(TrialCreated{.trial = {5}}) == Contains("out of turn"));
  CHECK(refusal(TrialPaused{{5}}) == Contains("does not exist"));
  CHECK(refusal(TrialStarted{.trial = id, .attempt = 1}) == Contains("while it is RUNNING"));
  CHECK(refusal(ResultReported{.trial = id, .result = {.iteration = 2}}) ==
        Contains("skips or repeats"));
  CHECK(refusal(CheckpointCommitted{.trial = id}) == Contains("before any result"));
  CHECK(refusal(CheckpointDropped{.trial = id}) == Contains("does not have"));
  CHECK(refusal(TrialEnded{.trial = id, .reason = EndReason::stop_condition}) ==
        Contains("before any result"));
  CHECK(run.state().count(TrialStatus::running) == 1);
}
