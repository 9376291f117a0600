// Reads a regression problem as JSON, and prints what the Gaussian process makes of it.

#include <iostream>

#include "search/gaussian_process.hpp"
#include "tune/core/json.hpp"

namespace {

using tune::GaussianProcess;
using tune::Json;

// The last number of a row is its time.
std::vector<GaussianProcess::Input> inputs_of(const Json& rows) {
  std::vector<GaussianProcess::Input> inputs;
  for (const auto& row : rows.get<std::vector<std::vector<double>>>()) {
    inputs.push_back({.x = {row.begin(), row.end() - 1}, .time = row.back()});
  }
  return inputs;
}

}  // namespace

int main() try {
  const Json problem = Json::parse(std::cin);
  const auto inputs = inputs_of(problem.at("inputs"));
  const auto targets = problem.at("targets").get<std::vector<double>>();
  const GaussianProcess::Kernel given{.length_scales = problem.at("length_scales"),
                                      .time_scale = problem.at("time_scale"),
                                      .variance = problem.at("variance"),
                                      .noise = problem.at("noise")};
  const GaussianProcess process(given, inputs, targets);
  Json answer{{"log_likelihood", process.log_likelihood()}};
  for (const auto& [mean, deviation] : process.predict(inputs_of(problem.at("queries")))) {
    answer["means"].push_back(mean);
    answer["deviations"].push_back(deviation);
  }
  const auto fitted = GaussianProcess::fit(given, 1e6, 200, inputs, targets);
  answer["fitted"] = {
      {"length_scales", fitted.length_scales},
      {"time_scale", fitted.time_scale},
      {"variance", fitted.variance},
      {"noise", fitted.noise},
      {"log_likelihood", GaussianProcess(fitted, inputs, targets).log_likelihood()}};
  std::cout << answer << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
