// For each line of input, {"points": [[…], …], "reference": […]} with higher better, prints each
// point's front and the hypervolume.

#include <iostream>
#include <string>

#include "tune/core/json_text.hpp"
#include "tune/core/pareto.hpp"

int main() try {
  using namespace tune;
  const auto scores_of = [](const Json& values) {
    Rating::Scores scores{};
    for (std::size_t k = 0; k < values.size(); ++k) scores.at(k) = values[k];
    return scores;
  };
  for (std::string line; std::getline(std::cin, line);) {
    const Json task = parse_json(line);
    const std::size_t objectives = task["reference"].size();
    std::vector<Rating::Scores> points;
    std::vector<Rating> ratings;
    for (const Json& each : task["points"])
      ratings.push_back({.scores = points.emplace_back(scores_of(each)), .objectives = objectives});
    std::vector<int> places(points.size());
    for (int place = 0; const auto& front : fronts_of(ratings)) {
      for (const std::size_t i : front) places[i] = place;
      ++place;
    }
    std::cout << Json{{"fronts", places},
                      {"first", front_of(ratings)},
                      {"hypervolume",
                       hypervolume(points, scores_of(task["reference"]), objectives)}}
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
