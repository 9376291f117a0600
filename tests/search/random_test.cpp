#include <doctest/doctest.h>

#include <cmath>
#include <map>
#include <set>

#include "tests/experiments.hpp"
#include "tune/core/json_text.hpp"

using namespace tune;
using test::configs_of;
using test::experiment_with;

namespace {

std::vector<Json> draws(const std::string& domain, int count = 20000) {
  std::vector<Json> values;
  for (const Json& config : configs_of(
           experiment_with(R"("num_samples": -1, "param_space": {"x": )" + domain + "}"), count)) {
    values.push_back(config.at("x"));
  }
  return values;
}

// The values as they print, each of which must come about as often as the others.
std::set<std::string> even_values(const std::string& domain) {
  std::map<std::string, double> counts;
  for (const Json& value : draws(domain)) ++counts[to_text(value)];
  std::set<std::string> values;
  for (const auto& [value, count] : counts) {
    CHECK(count == doctest::Approx(20000.0 / static_cast<double>(counts.size())).epsilon(0.08));
    values.insert(value);
  }
  return values;
}

double share_below(const std::vector<Json>& values, double bound) {
  const auto below =
      std::ranges::count_if(values, [&](const Json& value) { return value < bound; });
  return static_cast<double>(below) / static_cast<double>(values.size());
}

std::vector<std::string> texts(const std::string& members) {
  std::vector<std::string> lines;
  for (const Json& config : configs_of(experiment_with(members))) lines.push_back(to_text(config));
  return lines;
}

}  // namespace

TEST_CASE("stepped domains give only grid points, in range, evenly and without float noise") {
  using Set = std::set<std::string>;
  CHECK(even_values(R"({"qrandint": [1, 10, 3]})") == Set{"3", "6", "9"});
  CHECK(even_values(R"({"qrandint": [-7, 6, 3]})") == Set{"-6", "-3", "0", "3", "6"});
  CHECK(even_values(R"({"randint": [-1.0, 2.0]})") == Set{"-1", "0", "1"});
  CHECK(even_values(R"({"quniform": [0, 0.9, 0.1]})") ==
        Set{"0.0", "0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8", "0.9"});
  CHECK(even_values(R"({"quniform": [1, 3, 1]})") == Set{"1.0", "2.0", "3.0"});
  CHECK(even_values(R"({"uniform": [2, 2]})") == Set{"2.0"});
  CHECK(even_values(R"({"loguniform": [0.1, 0.1]})") == Set{"0.1"});
  CHECK(even_values(R"({"qrandint": [4, 4, 2]})") == Set{"4"});
}

TEST_CASE("a constant or an option keeps the type that it was written with") {
  using Set = std::set<std::string>;
  CHECK(even_values("1.0") == Set{"1.0"});
  CHECK(even_values("[1e3, 1]") == Set{"[1000.0,1]"});
  CHECK(even_values(R"({"choice": [1, 1.0, 0.5, "a", null, [1, 2.0]]})") ==
        Set{"1", "1.0", "0.5", "\"a\"", "null", "[1,2.0]"});
}

TEST_CASE("qlograndint and qrandn give multiples of their steps") {
  const auto widths = draws(R"({"qlograndint": [16, 1024, 16]})");
  CHECK(std::ranges::all_of(widths, [](const Json& width) {
    return width.is_number_integer() && width.get<int>() % 16 == 0;
  }));
  CHECK(std::ranges::min(widths) == 16);
  CHECK(std::ranges::max(widths) == 1024);
  CHECK(share_below(widths, 129) == doctest::Approx(0.52).epsilon(0.04));

  const auto shifts = draws(R"({"qrandn": [10, 2, 0.5]})");
  CHECK(std::ranges::all_of(
      shifts, [](const Json& shift) { return std::fmod(shift.get<double>(), 0.5) == 0; }));
  CHECK(share_below(shifts, 12.1) == doctest::Approx(0.87).epsilon(0.01));
}

TEST_CASE("continuous and log domains have their distributions") {
  const auto about = [](double share) { return doctest::Approx(share).epsilon(0.01); };
  const auto uniform = draws(R"({"uniform": [2, 6]})");
  CHECK(uniform.front().is_number_float());
  CHECK(share_below(uniform, 2) == 0);
  CHECK(share_below(uniform, 3) == about(0.25));
  CHECK(share_below(uniform, 6) == 1);
  CHECK(share_below(draws(R"({"loguniform": [1e-5, 1e-1]})"), 1e-4) == about(0.25));
  CHECK(share_below(draws(R"({"randn": [10, 2]})"), 12) == about(0.841));

  const auto integers = draws(R"({"lograndint": [1, 16]})");
  CHECK(integers.front().is_number_integer());
  CHECK(share_below(integers, 2) == about(0.25));
  CHECK(std::ranges::max(integers) == 15);
  const auto stepped = draws(R"({"qloguniform": [0.001, 0.1, 0.001]})");
  CHECK(share_below(stepped, 0.0105) == about(0.51));
  CHECK(std::ranges::max(stepped) == 0.1);
  CHECK(std::ranges::all_of(stepped, [](const Json& value) { return to_text(value).size() <= 5; }));
}

TEST_CASE("a conditional key is absent where it is inactive, and no grid point comes twice") {
  for (const std::string outer : {"grid_search", "choice"}) {
    CHECK(texts(R"("param_space": {"o": {")" + outer +
                R"(": [{"kind": "adam"}, {"kind": "sgd", "m": {"grid_search": [1, 2]}}]}})") ==
          std::vector<std::string>{R"({"o":{"kind":"adam"}})", R"({"o":{"kind":"sgd","m":1}})",
                                   R"({"o":{"kind":"sgd","m":2}})"});
  }
  int with_momentum = 0;
  for (const Json& optimizer :
       draws(R"({"choice": [{"kind": "adam"}, {"kind": "sgd", "m": {"uniform": [0, 1]}}]})", 200)) {
    CHECK(optimizer.contains("m") == (optimizer.at("kind") == "sgd"));
    with_momentum += optimizer.contains("m") ? 1 : 0;
  }
  CHECK(std::abs(with_momentum - 100) < 30);
}

TEST_CASE("num_samples repeats the grid, with new draws") {
  const auto configs = configs_of(experiment_with(
      R"("num_samples": 2, "param_space": {"a": {"grid_search": [1, 2]}, "b": [{"grid_search": [3, 4]}], "x": {"uniform": [0, 1]}})"));
  REQUIRE(configs.size() == 8);
  std::set<Json> points;
  for (std::size_t i = 0; i < 4; ++i) {
    points.insert(Json::array({configs[i].at("a"), configs[i].at("b")}));
    CHECK(configs[i].at("a") == configs[i + 4].at("a"));
    CHECK(configs[i].at("x") != configs[i + 4].at("x"));
  }
  CHECK(points.size() == 4);
}

TEST_CASE("with constant_grid_search, a sample's draws are the same over its whole grid") {
  const auto configs = configs_of(experiment_with(
      R"("num_samples": 2, "search": {"constant_grid_search": true},
         "param_space": {"fold": {"grid_search": [0, 1, 2]}, "x": {"uniform": [0, 1]}})"));
  REQUIRE(configs.size() == 6);
  for (std::size_t i = 0; i < 6; ++i) {
    CHECK(configs[i].at("fold") == i % 3);
    CHECK((configs[i].at("x") == configs[0].at("x")) == (i < 3));
    CHECK((configs[i].at("x") == configs[5].at("x")) == (i >= 3));
  }
}

TEST_CASE("a grid too large to count still gives its points") {
  std::string space;
  for (int i = 0; i < 30; ++i) {
    space += "\"p" + std::to_string(i) + R"(": {"grid_search": [0,1,2,3,4,5,6,7,8,9]},)";
  }
  const Experiment experiment = experiment_with(R"("param_space": {)" + space + "}");
  CHECK(experiment.max_trials == countless);
  const auto configs = configs_of(experiment, 200);
  CHECK(std::set(configs.begin(), configs.end()).size() == 200);
}

TEST_CASE("a parameter's values depend on the seed, not on the other parameters") {
  const auto first_x = [](const std::string& members) {
    return configs_of(experiment_with(members)).at(0).at("x");
  };
  const Json x = first_x(R"("param_space": {"x": {"uniform": [0, 1]}})");
  CHECK(x == first_x(R"("param_space": {"a": {"uniform": [0, 1]}, "x": {"uniform": [0, 1]}})"));
  CHECK(x != first_x(R"("seed": 1, "param_space": {"x": {"uniform": [0, 1]}})"));
}

TEST_CASE("points_to_evaluate run first, count towards num_samples, and may be partial") {
  const auto configs = configs_of(experiment_with(R"("num_samples": 3,
      "param_space": {"g": {"grid_search": [1, 2]}, "m": {"x": {"uniform": [0, 9]}},
                      "o": {"choice": [{"kind": "adam"}, {"kind": "sgd", "b": {"randint": [5, 6]}}]}},
      "search": {"points_to_evaluate": [{"g": 2, "m/x": 3, "o": {"kind": "sgd"}}, {"m": {"x": 0.5}}]})"));
  REQUIRE(configs.size() == 1 + 2 + 2);
  CHECK(to_text(configs[0]) == R"({"g":2,"m":{"x":3.0},"o":{"b":5,"kind":"sgd"}})");
  for (const int g : {1, 2}) {
    CHECK(configs[g].at("g") == g);
    CHECK(configs[g].at("m").at("x") == 0.5);
  }
}
