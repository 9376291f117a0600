#include "tune/views/terminal/schedule.hpp"

#include <fmt/format.h>

#include "tune/core/text.hpp"
#include "tune/views/wording.hpp"

namespace tune {

std::string describe_schedule(const std::vector<Stretch>& stretches) {
  constexpr std::size_t shown_at_each_end = 10;
  std::vector<const Config*> configs;
  configs.reserve(stretches.size());
  for (const Stretch& stretch : stretches) configs.push_back(stretch.config);
  const auto parameters = varying_parameters(configs);

  std::vector<std::vector<std::string>> rows{{"", "trial", "iterations"}};
  for (const std::string& path : parameters) rows.front().push_back(printable(path, 40));
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    if (i == shown_at_each_end && stretches.size() > (2 * shown_at_each_end) + 1) {
      i = stretches.size() - shown_at_each_end;
      rows.push_back({"", "...", fmt::format("{} more", i - shown_at_each_end)});
      rows.back().resize(rows.front().size());
    }
    const Stretch& stretch = stretches[i];
    rows.push_back({"", fmt::to_string(stretch.trial.value),
                    fmt::format("{} to {}", stretch.from + 1, stretch.to)});
    add_parameters(rows.back(), *stretch.config, parameters);
  }
  return table(rows);
}

}  // namespace tune
