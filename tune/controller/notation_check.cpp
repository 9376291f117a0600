#include "tune/controller/notation_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "tune/core/text.hpp"

namespace tune {
namespace {

using Aspect = NotationSeen::Aspect;

std::string describe_conflict(const NotationSeen& first, const NotationSeen& second,
                              const std::string& metric) {
  const bool is_unit = first.aspect == Aspect::unit;
  return fmt::format(
      "the script prints \"{}\" {}, so its values cannot be ranked:\n  {}\n  {}\n{}, and begin "
      "anew "
      "with another --dir.",
      printable(metric),
      is_unit ? "in changing units" : "with a comma that is a decimal point or parts thousands",
      printable(first.line, 300), printable(second.line, 300),
      is_unit ? "Make it print one unit" : "Make it print plain numbers, such as 1234.5");
}

}  // namespace

NotationFindings check_notation(const protocol::Report& report, const ExperimentState& state) {
  NotationFindings findings;
  if (!report.line) return findings;
  for (const auto& [aspect, value] :
       {std::pair(Aspect::unit, report.unit), std::pair(Aspect::comma, report.comma)}) {
    if (!value) continue;
    const NotationSeen seen{.aspect = aspect, .value = *value, .line = *report.line};
    const NotationSeen* first = state.notation(aspect);
    if (first == nullptr) {
      findings.news.push_back(seen);
    } else if (first->value != seen.value) {
      findings.error = describe_conflict(
          *first, seen, fmt::to_string(fmt::join(state.objective().metrics(), R"(" or ")")));
    }
  }
  return findings;
}

}  // namespace tune
