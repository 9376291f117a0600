#include <doctest/doctest.h>

#include "tests/experiments.hpp"
#include "tests/fixtures.hpp"

using namespace tune;
using doctest::Contains;

namespace {

Experiment with_scheduler(const std::string& options, const std::string& space = "{}") {
  return test::experiment_with(R"("num_samples": 50, "param_space": )" + space +
                               R"(, "scheduler": {)" + options + '}');
}

Domain bounds_as_read(const std::string& bounds, const std::string& space = "{}") {
  const auto options = R"("type": "pb2", "hyperparam_bounds": {"x": )" + bounds + '}';
  return std::get<Domain>(
      with_scheduler(options, space).problem.scheduler.mutations.at(0).values.node());
}

}  // namespace

TEST_CASE("bare bounds are on a log scale where they span over two decades") {
  CHECK(std::get<RealRange>(bounds_as_read("[1e-5, 1e-2]")).log);
  CHECK_FALSE(std::get<RealRange>(bounds_as_read("[1e-5, 1e-3]")).log);
  CHECK_FALSE(std::get<RealRange>(bounds_as_read("[0, 1000]")).log);
}

TEST_CASE("bare bounds hold integers only where param_space does") {
  const auto range =
      std::get<IntegerRange>(bounds_as_read("[128, 8192]", R"({"x": {"randint": [200, 300]}})"));
  CHECK(range.low == 128);
  CHECK(range.high == 8192);
  CHECK(std::holds_alternative<IntegerRange>(
      bounds_as_read("[16, 64]", R"({"x": {"choice": [16, 32]}})")));
  CHECK(
      std::holds_alternative<RealRange>(bounds_as_read("[0, 1]", R"({"x": {"choice": [0, 1]}})")));
  CHECK(std::holds_alternative<RealRange>(bounds_as_read("[0, 9]", R"({"x": 0.0})")));
}

TEST_CASE("bare bounds that would give a count fractions are refused, and a domain is not") {
  for (const char* space : {"{}", R"({"x": 32})"}) {
    CHECK(test::error_of([&] { bounds_as_read("[16, 64]", space); }) ==
          Contains(R"({"randint": [16, 65]})"));
    CHECK(std::holds_alternative<RealRange>(bounds_as_read(R"({"uniform": [16, 64]})", space)));
  }
  CHECK(std::holds_alternative<RealRange>(
      bounds_as_read("[16, 64]", R"({"x": {"uniform": [16, 20]}})")));
}

TEST_CASE("an item of a list can be mutated, by its path or in its place") {
  for (const std::string mutations : {R"({"betas/0": {"uniform": [0.5, 0.95]}})",
                                      R"({"betas": [{"uniform": [0.5, 0.95]}, 0.99]})"}) {
    const Experiment experiment = with_scheduler(
        R"("type": "pbt", "hyperparam_mutations": )" + mutations, R"({"betas": [0.9, 0.99]})");
    REQUIRE(experiment.problem.scheduler.mutations.size() == 1);
    CHECK(experiment.problem.scheduler.mutations.front().path == "betas/0");
    CHECK(test::configs_of(experiment).front() == Json{{"betas", {0.9, 0.99}}});
  }
}

TEST_CASE("a mutated key is drawn where param_space lacks it, but stays conditional where it is") {
  const Experiment experiment = with_scheduler(
      R"("type": "pbt", "hyperparam_mutations": {"opt": {"lr": [1, 2], "momentum": [3, 4]}})",
      R"({"opt": {"choice": [{"kind": "adam"}, {"kind": "sgd", "momentum": 0}]}})");
  for (const Json& config : test::configs_of(experiment)) {
    const Json& optimizer = config.at("opt");
    CHECK((optimizer.at("lr") == 1 || optimizer.at("lr") == 2));
    CHECK(optimizer.contains("momentum") == (optimizer.at("kind") == "sgd"));
  }
}

TEST_CASE("a bad option of a population is named") {
  const std::string pbt = R"("type": "pbt", "hyperparam_mutations": )";
  const std::string pb2 = R"("type": "pb2", "hyperparam_bounds": )";
  for (const auto& mistake : std::vector<std::pair<std::string, const char*>>{
           {R"("type": "pbt")", "scheduler.hyperparam_mutations: missing"},
           {pbt + "{}", "the parameters to change"},
           {pbt + R"({"uniform": [0, 1]})", "the parameters to change"},
           {pbt + R"({"x": 1})", "hyperparam_mutations.x: expected a domain or a list"},
           {pbt + R"({"x": []})", "at least one value"},
           {pbt + R"({"x": {"grid_search": [1, 2]}})", "a grid cannot be mutated"},
           {pbt + R"({"x": {"unifrom": [0, 1]}})", R"(Did you mean "uniform"?)"},
           {pbt + R"({"a/b": [1], "a": {"b": [2]}})", "named twice"},
           {pbt + R"({"fixed": {"x": [1]}})", R"(cannot mutate "fixed/x")"},
           {pbt + R"({"x": [1]}, "quantile_fraction": 0.6)", "from 0 to 0.5"},
           {pbt + R"({"x": [1]}, "resample_probability": 2)", "from 0 to 1"},
           {pbt + R"({"x": [1]}, "perturbation_factors": [0])", "numbers above 0"},
           {pb2 + R"({"x": [1, 2, 3]})", "[low, high]"}}) {
    const auto error = test::error_of([&] { with_scheduler(mistake.first, R"({"fixed": 1})"); });
    CHECK(error == Contains(mistake.second));
  }
  CHECK(test::error_of([&] {
          test::experiment_with(R"("num_samples": -1, "scheduler": {)" + pbt + R"({"x": [1]}})");
        }) == Contains("it needs a limit"));
}
