// Replays a file of learning curves: a trial reports the curve of the row nearest to its config.
// docs/search.md has the file's format.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <thread>
#include <vector>

#include "tune/worker.hpp"

namespace {

using tune::Json;
using Places = std::vector<double>;

class Table {
 public:
  explicit Table(const std::string& file) try {
    std::ifstream text(file);
    if (!text) throw tune::Error("it cannot be opened");
    text >> table_;
    for (const Json& config : table_.at("configs")) rows_.push_back(places_of(config));
    if (rows_.empty() || table_.at("curves").size() != rows_.size())
      throw tune::Error(R"(it needs one of "curves" for each of "configs")");
    metric_ = table_.at("metric");
  } catch (const std::exception& error) {
    throw tune::Error(fmt::format("{} is not a table of curves: {}", file, error.what()));
  }

  [[nodiscard]] const std::string& metric() const { return metric_; }

  [[nodiscard]] std::size_t nearest_row(const Json& parameters) const {
    const Places wanted = places_of(parameters);
    const auto distance = [&](const Places& row) {
      double squares = 0;
      for (std::size_t i = 0; i < row.size(); ++i)
        squares += std::pow(std::min(std::abs(row[i] - wanted[i]), 1.0), 2);
      return squares;
    };
    return static_cast<std::size_t>(std::ranges::min_element(rows_, {}, distance) - rows_.begin());
  }

  /// Where the table has single runs, `seed` picks one.
  [[nodiscard]] const Json& curve(std::size_t row, std::uint64_t seed) const {
    if (!table_.contains("curves_by_seed")) return table_.at("curves").at(row);
    const Json& runs = table_.at("curves_by_seed").at(row);
    return runs.at(seed % std::max<std::size_t>(runs.size(), 1));
  }

 private:
  // An absent parameter is a whole axis away from any value.
  [[nodiscard]] Places places_of(const Json& parameters) const {
    const auto& space = table_.at("space").get_ref<const Json::object_t&>();
    Places places;
    std::vector<std::string> names;
    for (const auto& [name, kind] : space) {
      names.push_back(name);
      places.push_back(parameters.contains(name) ? place_of(name, kind, parameters.at(name)) : -1);
    }
    tune::Config(parameters).allow_only(names);
    return places;
  }

  static double place_of(const std::string& name, const Json& kind, const Json& value) {
    double place = NAN;
    if (kind.at("type") == "choice") {
      const auto& values = kind.at("values").get_ref<const Json::array_t&>();
      const auto found = std::ranges::find(values, value);
      if (found != values.end()) place = static_cast<double>(found - values.begin());
    } else if (value.is_number()) {
      const auto scaled = [&](double number) { return kind.at("log") ? std::log(number) : number; };
      const double low = scaled(kind.at("low"));
      place = (scaled(value) - low) / (scaled(kind.at("high")) - low);
    }
    if (std::isfinite(place)) return place;
    throw tune::Error(fmt::format("the table's \"{}\" cannot be {}", name, value.dump()));
  }

  Json table_;
  std::string metric_;
  std::vector<Places> rows_;
};

// A table's parameter is known by its last name, so that it can sit inside a choice.
Json parameters_of(const tune::Config& config) {
  Json parameters = Json::object();
  for (const auto& [path, value] : tune::leaves(config.json())) {
    if (path != "table" && path != "step_s") parameters[path.substr(path.rfind('/') + 1)] = *value;
  }
  return parameters;
}

void train(tune::Trial& trial) {
  const auto file = trial.config().get<std::string>("table");
  const std::chrono::duration<double> step(trial.config().get<double>("step_s", 0, 0, 3600));
  const Table& table = trial.cached(file, [&] { return Table(file); });
  const std::size_t row = table.nearest_row(parameters_of(trial.config()));
  const Json& curve = table.curve(row, trial.seed());
  tune::detail::mark_endless(trial);
  // The iteration is all its state.
  const auto nothing = [](const std::filesystem::path&) {};
  const auto tracked = trial.track(nothing, nothing);
  while (trial.iteration() < std::ssize(curve)) {
    std::this_thread::sleep_for(step);
    const Json& value = curve.at(static_cast<std::size_t>(trial.iteration()));
    trial.report({{table.metric(), value.is_null() ? Json("NaN") : value}, {"row", row}});
  }
}

}  // namespace

int main(int argc, char** argv) { return tune::serve(argc, argv, {{"table", train}}); }
