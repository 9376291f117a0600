#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tune/core/space.hpp"

namespace tune {

/// A search space as coordinates, one for each domain and choice in it, for models to work on.
class Encoding {
 public:
  /// A number's place from 0 to 1 on its own scale, a choice's index, or NaN where it is inactive.
  using Point = std::vector<double>;

  struct Dimension {
    /// Absent for a choice.
    std::optional<Domain> domain;
    /// How many values it has; `countless` if it is continuous.
    std::int64_t values = countless;
    /// The choice that it lies in, if any, and in which option.
    std::optional<std::size_t> parent;
    double option = 0;
  };

  explicit Encoding(Space space);

  [[nodiscard]] const std::vector<Dimension>& dimensions() const { return dimensions_; }

  /// The point at a place in the unit cube. Even places give what the space's own draws give.
  [[nodiscard]] Point from_cube(Point places) const;
  [[nodiscard]] Point draw(Random& random) const;
  /// With a random value for each coordinate that is NaN.
  [[nodiscard]] Point completed(Point point, Random& random) const;
  /// The nearest point that stands for a config. No coordinate that is active in it may be NaN.
  [[nodiscard]] Point snapped(Point point) const;

  [[nodiscard]] Json decode(const Point& point) const;
  /// A config of another space is taken too: what it lacks is NaN, and a number is kept in range.
  [[nodiscard]] Point encode(const Json& config) const;

  /// How many configs there are, at most. It may be `countless`.
  [[nodiscard]] std::int64_t size() const;
  /// One of a finite number, from 0.
  [[nodiscard]] Point nth(std::int64_t index) const;

 private:
  void add_dimensions(const Space& space, std::optional<std::size_t> parent, double option);
  [[nodiscard]] std::int64_t size_under(std::optional<std::size_t> parent, double option) const;
  void spell_out(std::int64_t index, std::optional<std::size_t> parent, double option,
                 Point& point) const;
  [[nodiscard]] std::int64_t size_of(std::size_t index) const;

  Space space_;
  std::vector<Dimension> dimensions_;
};

}  // namespace tune
