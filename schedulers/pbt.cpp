#include "schedulers/pbt.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "schedulers/mutations.hpp"
#include "schedulers/population.hpp"

namespace tune {
namespace {

// No factor moves 0, and rounding may undo a small one, so those move by a step of their own.
Json scaled(const Domain& domain, double value, double factor) {
  Json result = nearest_in(domain, value * factor);
  if (result != value || factor == 1) return result;
  const double outwards = (factor > 1) == (value >= 0) ? 1 : -1;
  if (step_of(domain) > 0) return nearest_in(domain, value + (outwards * step_of(domain)));
  return value == 0 ? from_unit(domain, to_unit(domain, 0) + ((factor - 1) / 4)) : result;
}

std::vector<double> read_factors(Options& options) {
  const std::string key = "perturbation_factors";
  const Json* given = options.raw(key);
  const Json factors = given != nullptr ? *given : Json{1.2, 0.8};
  const auto is_factor = [](const Json& item) { return item.is_number() && item > 0; };
  if (!factors.is_array() || factors.empty() || !std::ranges::all_of(factors, is_factor)) {
    reject_value(options.place_of(key), "a list of numbers above 0, such as [1.2, 0.8]", factors);
  }
  options.resolve(key, factors);
  return factors.get<std::vector<double>>();
}

class Pbt final : public Population {
 public:
  Pbt(Options& options, const Problem& problem)
      : Population(options, problem,
                   {.mutations = read_mutations(options, problem), .takes_tradeoffs = true}),
        resample_probability_(options.number("resample_probability", at_least(0), 0.25)),
        factors_(read_factors(options)) {
    if (resample_probability_ > 1) {
      reject_value(options.place_of("resample_probability"), "a number from 0 to 1",
                   resample_probability_);
    }
  }

 protected:
  Exploration explore(const Donor& donor, const ExperimentState& /*state*/,
                      Random random) override {
    Json config = donor.config.json();
    for (const Mutation& mutation : mutations()) {
      Json* value = find_path(config, mutation.path);
      if (value != nullptr)
        *value = perturbed(mutation.values, *value, random.split(mutation.path));
    }
    return Config(std::move(config));
  }

 private:
  [[nodiscard]] Json perturbed(const Space& values, const Json& value, Random random) const {
    const Random anew = random.split("anew");
    if (random.uniform() < resample_probability_) return values.sample(0, anew);
    if (const auto* domain = std::get_if<Domain>(&values.node())) {
      if (!value.is_number()) return values.sample(0, anew);
      return scaled(*domain, value.get<double>(), factors_[random.below(factors_.size())]);
    }
    const auto& choice = std::get<Space::Choice>(values.node());
    const auto index = choice.index_of(value);
    if (!index) return values.sample(0, anew);
    const std::size_t neighbour = random.below(2) == 0
                                      ? std::max<std::size_t>(*index, 1) - 1
                                      : std::min(*index + 1, choice.options.size() - 1);
    return choice.options[neighbour].sample(0, anew);
  }

  double resample_probability_;
  std::vector<double> factors_;
};

}  // namespace

std::unique_ptr<Scheduler> make_pbt(Options& options, const Problem& problem) {
  return std::make_unique<Pbt>(options, problem);
}

}  // namespace tune
