#include "tune/controller/trial_queue.hpp"

#include <doctest/doctest.h>

#include "tests/experiments.hpp"
#include "tune/controller/failure_rules.hpp"
#include "tune/controller/failure_streak.hpp"
#include "tune/controller/startup_failures.hpp"

using namespace tune;

namespace {

TrialQueue queue_of(std::int64_t trials) {
  TrialQueue queue;
  for (TrialId trial; trial.value < trials; ++trial.value) queue.add(trial);
  return queue;
}

std::vector<std::int64_t> drain(TrialQueue& queue) {
  std::vector<std::int64_t> order;
  while (queue.next()) order.push_back(queue.take().value);
  return order;
}

TrialState at_iteration(std::int64_t iteration) {
  return {.progress = {.last = std::make_shared<Result>(Result{.iteration = iteration})}};
}

using Order = std::vector<std::int64_t>;

}  // namespace

TEST_CASE("a trial goes back to the head or the tail of the line, or leaves it") {
  TrialQueue queue = queue_of(4);
  for (int i = 0; i < 3; ++i) queue.take();
  queue.put_back({0}, Turn::last, 0);
  queue.put_back({1}, Turn::first, 0);
  CHECK(queue.has_active());
  queue.put_back({2}, Turn::never, 0);
  CHECK_FALSE(queue.has_active());
  CHECK(drain(queue) == Order{1, 3, 0});
}

TEST_CASE("a held trial joins the line once it is woken and its attempt is over, in either order") {
  TrialQueue queue = queue_of(2);
  for (const std::int64_t trial : drain(queue)) queue.hold({trial});
  queue.put_back({0}, Turn::first, 0);
  CHECK(queue.wake({1}));
  CHECK_FALSE(queue.has_waiting());
  CHECK(queue.wake({0}));
  queue.put_back({1}, Turn::last, 0);
  CHECK(drain(queue) == Order{0, 1});
  CHECK_FALSE(queue.wake({0}));
}

TEST_CASE("a first retry comes at once, and later ones wait ever longer and let others go first") {
  TrialQueue queue = queue_of(2);
  const auto fail_at = [&](std::int64_t iteration, double now) {
    REQUIRE(queue.take() == TrialId{0});
    CHECK(queue.count_failure(at_iteration(iteration), "oops") == (iteration == 4));
    queue.put_back({0}, Turn::backed_off, now);
  };
  fail_at(3, 0);
  CHECK_FALSE(queue.repeated_error(at_iteration(3)));
  double now = 0;
  for (const double delay : {0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0}) {
    fail_at(2, now);
    queue.advance_to(now + delay - 0.01);
    CHECK(drain(queue) == (now == 0 ? Order{1} : Order{}));
    CHECK(queue.has_waiting());
    queue.advance_to(now += delay);
  }
  CHECK(queue.repeated_error(at_iteration(3)) == "oops");
  CHECK_FALSE(queue.repeated_error(at_iteration(4)));

  fail_at(4, now);
  CHECK(queue.next() == TrialId{0});
}

TEST_CASE("after a failed start no trial starts for a moment, and the same one is next") {
  TrialQueue queue = queue_of(2);
  queue.put_back(queue.take(), Turn::after_cooldown, 10);
  queue.advance_to(10.4);
  CHECK_FALSE(queue.next());
  queue.advance_to(10.5);
  CHECK(drain(queue) == Order{0, 1});
}

TEST_CASE("a failure costs what its kind and circumstances say") {
  using enum FailureRule::Cost;
  const auto cost = [](FailureKind kind, FailureContext now) { return rule_for(kind, now).cost; };
  for (const FailureKind kind : {FailureKind::trial, FailureKind::worker, FailureKind::device}) {
    const bool is_device = kind == FailureKind::device;
    CHECK(cost(kind, {}) == (is_device ? larger_share : the_trial));
    CHECK(cost(kind, {.has_retries_left = true}) == (is_device ? larger_share : one_retry));
    CHECK(cost(kind, {.may_be_leak = true}) == (is_device ? larger_share : new_worker));
    CHECK(cost(kind, {.is_run_interrupted = true}) ==
          (kind == FailureKind::trial ? the_trial : nothing));
    CHECK(cost(kind, {.is_paused = true}) == nothing);
    CHECK(cost(kind, {.is_past_limit = true, .has_ended = true}) == error_shown);
    CHECK(cost(kind, {.has_ended = true, .has_retries_left = true}) == the_trial);
  }
  CHECK(cost(FailureKind::node, {.is_past_limit = true}) == nothing);
  CHECK(cost(FailureKind::run, {.is_run_interrupted = true}) == the_run);
  CHECK(cost(FailureKind::stack, {}) == smaller_stack);
  CHECK(cost(FailureKind::stack, {.has_ended = true}) == nothing);
  CHECK(rule_for(FailureKind::startup, {}) ==
        FailureRule{.cost = nothing, .turn = Turn::after_cooldown});
}

TEST_CASE("a run gives up after a long streak of failed trials, or a slow one") {
  const Experiment experiment = test::experiment_with("");
  FailureStreak streak(experiment, ExperimentState(experiment.problem.objective), 0);
  const auto fail_trials = [&](std::int64_t count, double launched_at) {
    for (TrialId trial; trial.value < count; ++trial.value)
      streak.note_failure(trial, "no data", launched_at);
  };
  fail_trials(99, 0);
  CHECK_FALSE(streak.reason_to_give_up(0, 599));
  CHECK(streak.reason_to_give_up(0, 600));
  streak.note_failure({99}, "no data", 0);
  CHECK(streak.reason_to_give_up(0, 1));
  CHECK_FALSE(streak.reason_to_give_up(1, 600));

  streak.note_success();
  fail_trials(8, 5000);
  CHECK_FALSE(streak.reason_to_give_up(0, 9999));
  CHECK(streak.reason_to_give_up(0, 10000));
}

TEST_CASE("workers that fail to start side by side count as one try") {
  StartupFailures failures;
  for (int worker = 0; worker < 10; ++worker) CHECK_FALSE(failures.note_failed_start(0, 1));
  CHECK_FALSE(failures.note_failed_start(2, 3));
  SUBCASE("the third stops the run") { CHECK(failures.note_failed_start(4, 5)); }
  SUBCASE("a worker that starts clears the count") {
    failures.note_worker_started();
    CHECK_FALSE(failures.note_failed_start(4, 5));
  }
}
