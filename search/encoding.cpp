#include "search/encoding.hpp"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "tune/core/overloaded.hpp"
#include "tune/core/saturating.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;

constexpr double inactive = std::numeric_limits<double>::quiet_NaN();

// A stepped range is widened by half a step, so that its ends are as wide as its other values.
Domain with_cells(const Domain& domain) {
  const double step = step_of(domain);
  if (step == 0) return domain;
  const bool is_log = std::visit(
      Overloaded{[](const Normal&) { return false; }, [](const auto& range) { return range.log; }},
      domain);
  return RealRange{.low = from_unit(domain, 0).get<double>() - (step / 2),
                   .high = from_unit(domain, 1).get<double>() + (step / 2),
                   .step = 0,
                   .log = is_log};
}

Json value_at(const Domain& domain, double place) {
  const auto* normal = std::get_if<Normal>(&domain);
  if (normal == nullptr)
    return nearest_in(domain, from_unit(with_cells(domain), place).get<double>());
  constexpr double rarest = 1e-6;
  const double deviations =
      std::numbers::sqrt2 * boost::math::erf_inv((2 * std::clamp(place, rarest, 1 - rarest)) - 1);
  return nearest_in(domain, normal->mean + (normal->deviation * deviations));
}

double place_of(const Domain& domain, double value) {
  const auto* normal = std::get_if<Normal>(&domain);
  if (normal == nullptr) return to_unit(with_cells(domain), value);
  return std::erfc((normal->mean - value) / (normal->deviation * std::numbers::sqrt2)) / 2;
}

// Both walk every option of a choice, so as to pass the coordinates of those not taken.

Json decode_part(const Space& space, const Point& point, std::size_t& at) {
  const auto decode_members = [&](const std::vector<Space>& members) {
    Json values = Json::array();
    for (const Space& member : members) values.push_back(decode_part(member, point, at));
    return values;
  };
  return std::visit(
      Overloaded{[&](const Space::Object& object) {
                   Json values = Json::object();
                   for (std::size_t i = 0; Json& value : decode_members(object.members))
                     values[object.keys[i++]] = std::move(value);
                   return values;
                 },
                 [&](const Space::List& list) { return decode_members(list.members); },
                 [&](const Space::Choice& choice) {
                   const double index = point[at++];
                   const Json options = decode_members(choice.options);
                   return std::isnan(index) ? Json() : options.at(static_cast<std::size_t>(index));
                 },
                 [&](const Domain& domain) {
                   const double place = point[at++];
                   return std::isnan(place) ? Json() : value_at(domain, place);
                 },
                 [](const Space::Constant& constant) { return constant.value; }},
      space.node());
}

const Json* member_of(const Json* object, const std::string& key) {
  return object != nullptr && object->contains(key) ? &object->at(key) : nullptr;
}

void encode_part(const Space& space, const Json* value, Point& point) {
  std::visit(Overloaded{[&](const Space::Object& object) {
                          for (std::size_t i = 0; i < object.keys.size(); ++i) {
                            encode_part(object.members[i], member_of(value, object.keys[i]), point);
                          }
                        },
                        [&](const Space::List& list) {
                          const std::size_t size =
                              value != nullptr && value->is_array() ? value->size() : 0;
                          for (std::size_t i = 0; i < list.members.size(); ++i)
                            encode_part(list.members[i], i < size ? &value->at(i) : nullptr, point);
                        },
                        [&](const Space::Choice& choice) {
                          const auto index =
                              value != nullptr ? choice.index_of(*value) : std::nullopt;
                          point.push_back(index ? static_cast<double>(*index) : inactive);
                          for (std::size_t i = 0; i < choice.options.size(); ++i)
                            encode_part(choice.options[i], index == i ? value : nullptr, point);
                        },
                        [&](const Domain& domain) {
                          point.push_back(value != nullptr && value->is_number()
                                              ? place_of(domain, value->get<double>())
                                              : inactive);
                        },
                        [](const Space::Constant&) {}},
             space.node());
}

}  // namespace

Encoding::Encoding(Space space) : space_(std::move(space)) {
  add_dimensions(space_, std::nullopt, 0);
}

Point Encoding::from_cube(Point places) const {
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (!dimensions_[i].domain)
      places[i] = std::floor(places[i] * static_cast<double>(dimensions_[i].values));
  }
  return places;
}

Point Encoding::draw(Random& random) const {
  Point places(dimensions_.size());
  std::ranges::generate(places, [&] { return random.uniform(); });
  return from_cube(std::move(places));
}

Point Encoding::completed(Point point, Random& random) const {
  const Point drawn = draw(random);
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (std::isnan(point[i])) point[i] = drawn[i];
  }
  return point;
}

Point Encoding::snapped(Point point) const {
  for (std::size_t i = 0; i < point.size(); ++i) {
    const auto& [domain, values, parent, option] = dimensions_[i];
    if (parent && point[*parent] != option) {
      point[i] = inactive;
    } else if (domain && values != countless) {
      point[i] = place_of(*domain, value_at(*domain, point[i]).get<double>());
    }
  }
  return point;
}

Json Encoding::decode(const Point& point) const {
  std::size_t at = 0;
  return decode_part(space_, point, at);
}

Point Encoding::encode(const Json& config) const {
  Point point;
  encode_part(space_, &config, point);
  return point;
}

std::int64_t Encoding::size() const { return size_under(std::nullopt, 0); }

Point Encoding::nth(std::int64_t index) const {
  Point point(dimensions_.size(), inactive);
  spell_out(index, std::nullopt, 0, point);
  return point;
}

void Encoding::add_dimensions(const Space& space, std::optional<std::size_t> parent,
                              double option) {
  const auto add_members = [&](const auto& whole) {
    for (const Space& member : whole.members) add_dimensions(member, parent, option);
  };
  std::visit(
      Overloaded{add_members,
                 [&](const Space::Choice& choice) {
                   const std::size_t own = dimensions_.size();
                   dimensions_.push_back(
                       {.values = std::ssize(choice.options), .parent = parent, .option = option});
                   for (double index = 0; const Space& each : choice.options)
                     add_dimensions(each, own, index++);
                 },
                 [&](const Domain& domain) {
                   Dimension& added = dimensions_.emplace_back(
                       Dimension{.domain = domain, .parent = parent, .option = option});
                   if (step_of(domain) == 0) return;
                   const double width =
                       from_unit(domain, 1).get<double>() - from_unit(domain, 0).get<double>();
                   added.values = std::llround(width / step_of(domain)) + 1;
                 },
                 [](const Space::Constant&) {}},
      space.node());
}

std::int64_t Encoding::size_under(std::optional<std::size_t> parent, double option) const {
  std::int64_t size = 1;
  for (std::size_t i = 0; i < dimensions_.size(); ++i) {
    if (dimensions_[i].parent == parent && dimensions_[i].option == option)
      size = saturating_product(size, size_of(i));
  }
  return size;
}

std::int64_t Encoding::size_of(std::size_t index) const {
  const Dimension& dimension = dimensions_[index];
  if (dimension.domain) return dimension.values;
  std::int64_t size = 0;
  for (std::int64_t option = 0; option < dimension.values; ++option)
    size = saturating_sum(size, size_under(index, static_cast<double>(option)));
  return size;
}

// `index` is a number in mixed radix, with a digit for each dimension under that option.
void Encoding::spell_out(std::int64_t index, std::optional<std::size_t> parent, double option,
                         Point& point) const {
  for (std::size_t i = 0; i < dimensions_.size(); ++i) {
    const Dimension& dimension = dimensions_[i];
    if (dimension.parent != parent || dimension.option != option) continue;
    std::int64_t digit = index % size_of(i);
    index /= size_of(i);
    if (const auto& domain = dimension.domain) {
      point[i] = place_of(*domain, from_unit(*domain, 0).get<double>() +
                                       (static_cast<double>(digit) * step_of(*domain)));
      continue;
    }
    for (point[i] = 0; digit >= size_under(i, point[i]); ++point[i])
      digit -= size_under(i, point[i]);
    spell_out(digit, i, point[i], point);
  }
}

}  // namespace tune
