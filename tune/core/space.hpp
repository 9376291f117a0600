#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tune/core/domain.hpp"
#include "tune/core/json.hpp"
#include "tune/core/random.hpp"

namespace tune {

/// Counts of grid points and trials stop growing here.
inline constexpr std::int64_t countless = std::numeric_limits<std::int64_t>::max();

/// A search space: a tree with the shape of a config, and domains or constants for leaves.
class Space {
 public:
  struct Constant {
    Json value;
  };
  /// One of `options`: each in turn if `is_grid`, and otherwise at random.
  struct Choice {
    std::vector<Space> options;
    bool is_grid = false;

    /// The index of the first option that equals `value`, or else of the first whose domain
    /// contains it.
    [[nodiscard]] std::optional<std::size_t> index_of(const Json& value) const;
  };
  /// `members[i]` is the value of `keys[i]`. The keys are sorted.
  struct Object {
    std::vector<std::string> keys;
    std::vector<Space> members;
  };
  struct List {
    std::vector<Space> members;
  };
  using Node = std::variant<Object, List, Choice, Domain, Constant>;

  /// A random choice that has a grid inside becomes a grid itself: only so is every point of the
  /// inner grid visited, and none twice.
  explicit Space(Node node);

  [[nodiscard]] const Node& node() const { return node_; }

  /// The number of grid points: 1 where there is no grid.
  [[nodiscard]] std::int64_t grid_size() const { return grid_size_; }

  /// The config at a grid point. Each parameter draws from a stream of its own, so adding one
  /// leaves the values of the others as they were.
  [[nodiscard]] Json sample(std::int64_t grid_point, Random random) const;

  /// This space with the parameters in `point` fixed. Throws an Error that names a parameter
  /// which is not in the space or is outside its domain.
  [[nodiscard]] Space pinned(const Json& point) const;

  /// The part at `path`, such as "model/width", in the first option that has one; or null.
  [[nodiscard]] const Space* find(std::string_view path) const;

  /// This space with `part` at `path`, unless it has something there. Throws an Error if the path
  /// leads through anything but objects, or to an item that a list lacks.
  [[nodiscard]] Space with_default(std::string_view path, const Space& part) const;

 private:
  Node node_;
  std::int64_t grid_size_ = 1;
};

}  // namespace tune
