#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tune/core/rating.hpp"

// Orders a set of ratings. docs/objectives.md has the rules.

namespace tune {

/// The indices of the finite ratings that no other dominates, in the order of `Rating::precedes`.
/// Equal ones stay in their order.
std::vector<std::size_t> front_of(std::span<const Rating> ratings);

/// Non-dominated sorting: that front, then the front of the rest, and so on.
std::vector<std::vector<std::size_t>> fronts_of(std::span<const Rating> ratings);

/// Reorders a front so that its first few are spread along it: the best in each objective, and
/// then always the one farthest from those before. With `count`, it keeps only so many.
std::vector<std::size_t> spread_out(std::vector<std::size_t> front, std::span<const Rating> ratings,
                                    std::size_t count = -1);

/// A number for each rating, to rank it among these. Higher is better, equal ratings tie, and one
/// that is not finite has minus infinity. If all are scalar, these are their scores. Otherwise they
/// count down from 0 along `fronts_of`, each front spread out, with its ends tied.
std::vector<double> merits_of(std::span<const Rating> ratings);

/// The volume above `reference` that the points dominate, in their first `objectives` scores.
double hypervolume(std::vector<Rating::Scores> points, const Rating::Scores& reference,
                   std::size_t objectives);

/// What `point` adds to that.
double added_hypervolume(const Rating::Scores& point, std::span<const Rating::Scores> points,
                         const Rating::Scores& reference, std::size_t objectives);

}  // namespace tune
