#include "tune/worker/metrics.hpp"

#include <fmt/format.h>

#include "tune/core/json_text.hpp"

namespace tune {

Metrics::Entry::Entry(std::string key, std::initializer_list<Entry> nested)
    : name(std::move(key)), value(Metrics(nested).json()) {}

Metrics::Metrics(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) values_[entry.name] = entry.value;
}

Metrics::Metrics(Json object) : values_(with_finite_numbers(std::move(object))) {
  if (!values_.is_object()) {
    throw Error(
        fmt::format("metrics must be an object of names and values, not {}.", to_excerpt(values_)));
  }
}

void Metrics::expect_one_element(std::string_view name, std::int64_t elements) {
  if (elements == 1) return;
  throw Error(fmt::format(
      "metric \"{}\" is a tensor of {} elements. Reduce it to one, with mean() for example.", name,
      elements));
}

}  // namespace tune
