#include "tune/core/domain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/core/overloaded.hpp"

namespace tune {
namespace {

// The values of a stepped range are `first × step` to `last × step`.
struct Multiples {
  std::int64_t first;
  std::int64_t last;
};

// The nearest decimal of 15 digits: 3 × 0.1 becomes 0.3, and 0.9 / 0.1 becomes 9.
double without_noise(double value) {
  return Json::parse(fmt::format("{:.14e}", value)).get<double>();
}

Multiples multiples(const RealRange& range) {
  return {.first = std::llround(std::ceil(without_noise(range.low / range.step))),
          .last = std::llround(std::floor(without_noise(range.high / range.step)))};
}

Multiples multiples(const IntegerRange& range) {
  return {.first = (range.low / range.step) + (range.low % range.step > 0 ? 1 : 0),
          .last = (range.high / range.step) - (range.high % range.step < 0 ? 1 : 0)};
}

std::int64_t draw_evenly(Multiples range, Random& random) {
  const auto count = static_cast<std::uint64_t>(range.last - range.first) + 1;
  return range.first + static_cast<std::int64_t>(random.below(count));
}

RealRange span_of(const Domain& domain) {
  return std::visit(Overloaded{[](const RealRange& range) { return range; },
                               [](const IntegerRange& range) {
                                 return RealRange{.low = static_cast<double>(range.low),
                                                  .high = static_cast<double>(range.high),
                                                  .step = static_cast<double>(range.step),
                                                  .log = range.log};
                               },
                               [](const Normal& normal) {
                                 return RealRange{.low = normal.mean - (3 * normal.deviation),
                                                  .high = normal.mean + (3 * normal.deviation),
                                                  .step = normal.step};
                               }},
                    domain);
}

std::int64_t nearest_multiple(double number, const RealRange& span, Multiples grid) {
  return std::clamp<std::int64_t>(std::llround(std::clamp(number, span.low, span.high) / span.step),
                                  grid.first, grid.last);
}

double nearest_real(const RealRange& range, double number) {
  if (range.step == 0) return std::clamp(number, range.low, range.high);
  return without_noise(static_cast<double>(nearest_multiple(number, range, multiples(range))) *
                       range.step);
}

Json nearest_normal(const Normal& normal, double number) {
  if (normal.step == 0 || !std::isfinite(number / normal.step)) return from_number(number);
  // Adding 0 turns -0 into 0.
  return without_noise(std::round(number / normal.step) * normal.step) + 0.0;
}

double log_lerp(double low, double high, double place) {
  return std::clamp(std::exp(std::lerp(std::log(low), std::log(high), place)), low, high);
}

double draw_log(double low, double high, Random& random) {
  return log_lerp(low, high, random.uniform());
}

double draw_real(const RealRange& range, Random& random) {
  if (range.step == 0) {
    return range.log ? draw_log(range.low, range.high, random)
                     : std::lerp(range.low, range.high, random.uniform());
  }
  return nearest_real(
      range, range.log ? draw_log(range.low, range.high, random)
                       : static_cast<double>(draw_evenly(multiples(range), random)) * range.step);
}

std::int64_t draw_integer(const IntegerRange& range, Random& random) {
  const Multiples grid = multiples(range);
  if (!range.log) return draw_evenly(grid, random) * range.step;
  const double real =
      draw_log(static_cast<double>(grid.first), static_cast<double>(grid.last) + 1, random);
  return std::min(static_cast<std::int64_t>(real), grid.last) * range.step;
}

}  // namespace

bool is_empty(const Domain& domain) {
  const auto has_no_multiple = [](const auto& range) {
    const Multiples grid = multiples(range);
    return grid.first > grid.last;
  };
  return std::visit(Overloaded{[&](const RealRange& range) {
                                 return range.step == 0 ? range.low >= range.high
                                                        : has_no_multiple(range);
                               },
                               [&](const IntegerRange& range) { return has_no_multiple(range); },
                               [](const Normal&) { return false; }},
                    domain);
}

Json draw(const Domain& domain, Random random) {
  return std::visit(
      Overloaded{[&](const RealRange& range) { return Json(draw_real(range, random)); },
                 [&](const IntegerRange& range) { return Json(draw_integer(range, random)); },
                 [&](const Normal& normal) {
                   return nearest_normal(normal,
                                         normal.mean + (normal.deviation * random.normal()));
                 }},
      domain);
}

Json admit(const Domain& domain, const Json& value) {
  if (!value.is_number()) return nullptr;
  const auto real = value.get<double>();
  const auto admit_real = [&](const RealRange& range) {
    if (real < range.low || real > range.high) return Json();
    const double multiple = range.step == 0 ? 0 : without_noise(real / range.step);
    return multiple == std::floor(multiple) ? Json(real) : Json();
  };
  const auto admit_integer = [&](const IntegerRange& range) {
    const auto whole = as_integer(value);
    if (!whole || *whole < range.low || *whole > range.high) return Json();
    return *whole % range.step == 0 ? Json(*whole) : Json();
  };
  const auto admit_normal = [&](const Normal& normal) {
    return admit_real({.low = real, .high = real, .step = normal.step});
  };
  return std::visit(Overloaded{admit_real, admit_integer, admit_normal}, domain);
}

Json nearest_in(const Domain& domain, double number) {
  return std::visit(
      Overloaded{[&](const RealRange& range) { return Json(nearest_real(range, number)); },
                 [&](const IntegerRange& range) {
                   return Json(nearest_multiple(number, span_of(range), multiples(range)) *
                               range.step);
                 },
                 [&](const Normal& normal) { return nearest_normal(normal, number); }},
      domain);
}

double step_of(const Domain& domain) { return span_of(domain).step; }

double to_unit(const Domain& domain, double number) {
  const RealRange span = span_of(domain);
  if (span.low == span.high) return 0.5;
  // Halved, so that the width of the widest range is finite too.
  const auto scaled = [&](double value) { return span.log ? std::log(value) : value / 2; };
  return (scaled(std::clamp(number, span.low, span.high)) - scaled(span.low)) /
         (scaled(span.high) - scaled(span.low));
}

Json from_unit(const Domain& domain, double place) {
  const RealRange span = span_of(domain);
  if (place <= 0 || place >= 1) return nearest_in(domain, place <= 0 ? span.low : span.high);
  return nearest_in(domain, span.log ? log_lerp(span.low, span.high, place)
                                     : std::lerp(span.low, span.high, place));
}

}  // namespace tune
