// What every searcher must do. A new one gets a place in `searchers`.

#include <doctest/doctest.h>

#include <set>

#include "search/model_search.hpp"
#include "search/warm_start.hpp"
#include "tests/fixtures.hpp"
#include "tests/search/test_functions.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/suggest_now.hpp"

using namespace tune;
using test::search;

namespace {

constexpr std::array searchers{"random", "sobol", "tpe", "gp", "auto", "auto+asha"};
constexpr std::array never_repeating{"sobol", "tpe", "gp", "auto", "auto+asha"};
constexpr std::array learning{"tpe", "gp", "auto"};

constexpr const char* every_domain = R"({
    "rate": {"loguniform": [1e-5, 1]}, "share": {"quniform": [0, 0.9, 0.1]}, "shift": {"randn": [3, 2]},
    "coarse": {"qloguniform": [0.001, 1, 0.001]}, "widths": [{"lograndint": [1, 1000]}, {"qrandint": [1, 10, 3]}],
    "fixed": "a", "optimizer": {"choice": [{"kind": "adam"}, {"kind": "sgd", "momentum": {"uniform": [0, 1]},
                                            "style": {"choice": [null, {"steps": {"randint": [1, 4]}}]}}]}})";

Experiment searching(const std::string& type, const std::string& space, int trials,
                     const std::string& options = "", int seed = 0) {
  // `auto` has another model for a scheduler that stops early.
  const bool has_asha = type.ends_with("+asha");
  return test::experiment_with(R"("search": {"type": ")" + type.substr(0, type.find('+')) + '"' +
                               options + R"(}, "scheduler": )" +
                               (has_asha ? R"("asha")" : R"("fifo")") + R"(, "param_space": )" +
                               space + R"(, "num_samples": )" + std::to_string(trials) +
                               R"(, "seed": )" + std::to_string(seed));
}

Json momentum_score(const Config& config) {
  return config.get<double>("optimizer/momentum", 0) - config.get<double>("rate");
}

}  // namespace

TEST_CASE("the conformance suite has every searcher") {
  const std::string error = test::error_of([] { searching("?", "{}", 1); }).c_str();
  CHECK(std::ranges::count(error, '"') == 2 * searchers.size());  // "?" too, and "auto" once
}

TEST_CASE("every searcher stays in the space, runs the given points first, and follows its seed") {
  for (const char* type : searchers) {
    INFO(std::string(type));
    const std::string points =
        R"(, "points_to_evaluate": [{"rate": 0.5}, {"optimizer": {"kind": "adam"}}])";
    const Experiment experiment = searching(type, every_domain, 25, points);
    const auto configs = search(experiment, momentum_score);
    REQUIRE(configs.size() == 25);
    CHECK(configs[0].at("rate") == 0.5);
    CHECK(configs[1].at("optimizer") == Json{{"kind", "adam"}});
    for (const Json& config : configs) {
      CHECK(to_text(experiment.problem.space.pinned(config).sample(0, Random(0))) ==
            to_text(config));
    }
    CHECK(search(searching(type, every_domain, 25, points), momentum_score) == configs);
    CHECK(search(searching(type, every_domain, 25, points, 1), momentum_score).back() !=
          configs.back());
  }
}

TEST_CASE("no score breaks a searcher: equal, failed, NaN, infinite or huge") {
  for (const char* type : searchers) {
    for (const Json& scores :
         {Json{1}, Json{nullptr}, Json{"NaN"}, Json{"Infinity", 0, "-Infinity"},
          Json{1e308, -1e308, 1e-308, nullptr}}) {
      INFO(std::string(type), to_text(scores));
      const Experiment experiment = searching(type, R"({"x": {"uniform": [0, 1]}})", 14);
      std::size_t calls = 0;
      const auto configs =
          search(experiment, [&](const Config&) { return scores.at(calls++ % scores.size()); });
      CHECK(std::set(configs.begin(), configs.end()).size() == 14);
      for (const Json& config : configs)
        CHECK_NOTHROW(std::ignore = experiment.problem.space.pinned(config));
    }
  }
}

TEST_CASE("a finite space is tried through once, and is then spent") {
  const std::string space =
      R"({"n": {"lograndint": [1, 4]}, "o": {"choice": [0, 0, {"m": {"quniform": [0, 0.2, 0.1]}}]}})";
  for (const char* type : never_repeating) {
    const auto configs = search(searching(type, space, 50),
                                [](const Config& config) { return config.get<Json>("n"); });
    CHECK(configs.size() == 12);
    CHECK(std::set(configs.begin(), configs.end()).size() == 12);
    CHECK(search(searching(type, "{}", 50), [](const Config&) { return 0; }).size() == 1);
    CHECK(test::error_of([&] { searching(type, R"({"x": {"grid_search": [1, 2]}})", 1); }) ==
          doctest::Contains("runs a grid"));
  }
}

TEST_CASE("a Sobol search puts one trial in each sixteenth of every axis") {
  for (const int seed : {0, 1}) {
    const auto configs = test::configs_of(searching(
        "sobol",
        R"({"x": {"uniform": [0, 16]}, "n": {"randint": [0, 16]}, "y": {"loguniform": [1, 65536]}})",
        16, "", seed));
    std::set<std::pair<char, double>> cells;
    for (const Json& config : configs) {
      cells.insert({{'x', std::floor(config.at("x").get<double>())},
                    {'n', config.at("n")},
                    {'y', std::floor(std::log2(config.at("y").get<double>()))}});
    }
    CHECK(cells.size() == 48);
  }
}

TEST_CASE("a model finds a function's low ground, and a conditional parameter's best") {
  const test::Function rosenbrock = test::standard_functions().at(2);
  for (const char* type : learning) {
    double log_ratio = 0;
    for (int seed = 0; seed < 4; ++seed) {
      log_ratio += std::log(test::regrets(rosenbrock, type, 50, seed).back() /
                            test::regrets(rosenbrock, "random", 50, seed).back()) /
                   4;
    }
    CHECK(std::exp(log_ratio) < 0.5);
    const auto configs = search(searching(type, every_domain, 50), momentum_score);
    CHECK(std::count_if(configs.begin() + 30, configs.end(), [](const Json& config) {
            return momentum_score(Config(config)) > 0.7;
          }) > 10);
  }
}

TEST_CASE("a model keeps away from where trials fail or diverge") {
  for (const char* type : learning) {
    for (const Json& bad : {Json(), Json("NaN")}) {
      const auto configs =
          search(searching(type, R"({"x": {"uniform": [0, 1]}, "y": {"uniform": [0, 1]}})", 40),
                 [&](const Config& config) {
                   return config.get<double>("x") > 0.3 ? bad : config.get<Json>("y");
                 });
      CHECK(std::count_if(configs.begin() + 20, configs.end(),
                          [](const Json& config) { return config.at("x") > 0.3; }) < 7);
    }
  }
}

TEST_CASE("a model spreads trials that run at once, more than one that does not hear of them") {
  const auto cells_taken = [](const char* type, int seed, bool hears) {
    const Experiment experiment = searching(type, R"({"x": {"uniform": [0, 1]}})", 20, "", seed);
    Searcher& searcher = *experiment.searcher;
    test::Chronicle chronicle(experiment, searcher);
    for (int i = 0; i < 10; ++i) {
      const TrialState& trial =
          chronicle.start_new(suggest_now(searcher, chronicle.state()).value());
      chronicle.report(trial, {{"score", std::sin(20 * trial.config.get<double>("x"))}});
      chronicle.record(TrialEnded{.trial = trial.id});
    }
    Observer nobody;
    if (!hears) chronicle.tell(nobody);
    std::set<double> cells;
    for (int i = 0; i < 8; ++i) {
      const TrialState& trial =
          chronicle.start_new(suggest_now(searcher, chronicle.state()).value());
      cells.insert(std::floor(20 * trial.config.get<double>("x")));
    }
    return static_cast<double>(cells.size());
  };
  for (const char* type : learning) {
    double hearing = 0;
    double deaf = 0;
    for (int seed = 0; seed < 10; ++seed) {
      hearing += cells_taken(type, seed, true);
      deaf += cells_taken(type, seed, false);
    }
    CHECK(hearing > 1.2 * deaf);
  }
}

TEST_CASE("under early stopping, auto gathers where partial curves are good, even in a corner") {
  double near = 0;
  for (int seed = 0; seed < 5; ++seed) {
    const Experiment experiment = test::experiment_with(
        R"("search": "auto", "scheduler": "asha", "param_space": {"x": [{"uniform": [0, 1]}, {"uniform": [0, 1]},
           {"uniform": [0, 1]}]}, "seed": )" +
        std::to_string(seed));
    test::Chronicle chronicle(experiment, *experiment.searcher);
    for (int i = 0; i < 40; ++i) {
      const TrialState& trial =
          chronicle.start_new(suggest_now(*experiment.searcher, chronicle.state()).value());
      const auto x = trial.config.get<std::vector<double>>("x");
      chronicle.report(trial, {{"score", x[0] + x[1]}});
      // Only the bad ones end: the others are still running.
      if (i < 5 || x[0] + x[1] < 1.2)
        chronicle.record(TrialEnded{.trial = trial.id, .reason = EndReason::scheduler});
      if (i >= 20 && x[0] + x[1] > 1.5) near += 1.0 / (5 * 20);
    }
  }
  CHECK(near > 0.5);  // an eighth of the space
}

// `tools/bench scale` times it.
TEST_CASE("the last thousand of 20,000 trials give a model no more to work on than the first") {
  std::vector<std::size_t> sizes;
  std::size_t fits = 0;
  const auto propose = [&](const Encoding& encoding, const Evidence& evidence, Random random) {
    sizes.push_back(evidence.outcomes.size() + evidence.pending.size());
    return std::vector(1, encoding.draw(random));
  };
  const Model model{.fit =
                        [&](const Encoding&, const Evidence&) {
                          ++fits;
                          return propose;
                        },
                    .max_trials_fitted = 20};
  Experiment experiment = searching("tpe", R"({"x": {"uniform": [0, 1]}})", 20'000);
  const Json none = Json::object();
  Options options(none, "search");
  experiment.searcher = make_model_search(options, experiment.problem, model);
  CHECK(search(experiment, [](const Config& config) { return config.get<Json>("x"); }).size() ==
        20'000);
  CHECK(std::ranges::max(sizes) == 20);
  CHECK(fits < 100);
}

TEST_CASE("a model leaves an option whose score is flat, for one that is sometimes better") {
  const std::string space =
      R"({"model": {"choice": [{"unused": {"uniform": [0, 1]}}, {"penalty": {"uniform": [0, 10]}}]}})";
  const auto penalty = [](const Json& config) { return config.at("model").value("penalty", 1.0); };
  for (const char* type : learning) {
    for (int seed = 0; seed < 10; ++seed) {
      const auto configs = search(searching(type, space, 60, "", seed),
                                  [&](const Config& config) { return -penalty(config.json()); });
      CHECK_MESSAGE(penalty(std::ranges::min(configs, {}, penalty)) < 1, std::string(type), seed);
    }
  }
}

TEST_CASE("gp finds an optimum in a corner, among useless parameters, and beside a cliff") {
  const std::string space = to_text({{"x", Json::array_t(8, {{"uniform", {0, 1}}})}});
  const auto score = [](const Json& config) {
    const auto x = config.at("x").get<std::vector<double>>();
    return x[5] > 0.7 ? -HUGE_VAL : x[0] - x[3] - 1 - std::pow(x[5] - 0.65, 2);
  };
  for (int seed = 0; seed < 3; ++seed) {
    const auto configs = search(searching("gp", space, 50, "", seed), [&](const Config& config) {
      return from_number(score(config.json()));
    });
    CHECK(score(std::ranges::max(configs, {}, score)) > -1e-3);
  }
}

TEST_CASE("gp loses few trials to a cliff that the scores rise towards") {
  const auto is_over = [](const Json& config) { return config.at("x") > 0.6; };
  std::int64_t lost = 0;
  for (int seed = 0; seed < 4; ++seed) {
    const auto configs = search(
        searching("gp", R"({"x": {"uniform": [0, 1]}, "y": {"uniform": [0, 1]}})", 30, "", seed),
        [&](const Config& config) {
          const double score = config.get<double>("x") - std::pow(config.get<double>("y") - 0.5, 2);
          return is_over(config.json()) ? Json() : Json(score);
        });
    lost += std::count_if(configs.begin() + 10, configs.end(), is_over);
  }
  CHECK(lost < 4 * 20 / 4);
}

TEST_CASE("a trial's place comes from equal training, and ties share theirs") {
  // The first was trained longer than the third, which had begun better. The second overtook it.
  const std::vector<Evidence::Outcome> outcomes{{.score = 8, .curve = {2, 8}},
                                                {.score = 9, .curve = {1, 9}},
                                                {.score = 3, .curve = {3}},
                                                {},
                                                {}};
  const std::vector<double> places = ranks_of(outcomes);
  for (std::size_t i = 0; const double expected : {0.5, 0.7, 0.9, 0.2, 0.2})
    CHECK(places[i++] == doctest::Approx(expected));
}

TEST_CASE("trials that begin alike are told apart by what follows") {
  const std::vector<Evidence::Outcome> outcomes{{.score = 3, .curve = {0, 3}, .is_complete = true},
                                                {.score = 2, .curve = {0, 2}},
                                                {.score = 1, .curve = {0, 1}},
                                                {.score = 0, .curve = {0}}};
  CHECK(ranks_of(outcomes) == std::vector{0.875, 0.625, 0.375, 0.125});
}

TEST_CASE("a warm start avoids old failures, but not those beyond a narrowed range") {
  const Encoding encoding(searching("gp", R"({"x": {"uniform": [0, 1]}})", 1).problem.space);
  WarmStart warm_start;
  const auto at = [](double x) { return Config(Json{{"x", x}}); };
  warm_start.add({.configs = {at(0.6), at(0.1), at(5)}, .shortfalls = {0}}, encoding);
  CHECK(warm_start.is_near_failure({0.2}));
  CHECK(!warm_start.is_near_failure({0.99}));
}
