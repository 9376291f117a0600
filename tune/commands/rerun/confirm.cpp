#include "tune/commands/rerun/confirm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "tune/core/space.hpp"
#include "tune/rerun/finalists.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

// Of several trials with one config, as in a repeated grid, only the best is a finalist.
Finalists choose_finalists(const Source& source, std::int64_t top, std::int64_t seeds) {
  const ExperimentState& state = source.snapshot().state;
  const auto is_same_part = [](const Rerun::Part& one, const Rerun::Part& other) {
    return one.from == other.from && one.config.json() == other.config.json();
  };
  Finalists finalists{.top = top, .seeds = seeds, .first_id = std::ssize(state.trials())};
  for (const Moment& moment : expect_top(state, countless)) {
    Rerun rerun = source.rerun(moment);
    const auto has_its_configs = [&](const Rerun& other) {
      return std::ranges::equal(rerun.schedule, other.schedule, is_same_part);
    };
    if (std::ranges::any_of(finalists.reruns, has_its_configs)) continue;
    finalists.reruns.push_back(std::move(rerun));
    finalists.search_scores.push_back(
        moment.result->number(state.objective().metric).value_or(NAN));
    if (std::ssize(finalists.reruns) == top) break;
  }
  return finalists;
}

// The runs that are still to come, were no finalist dropped, and all those of earlier calls.
std::int64_t count_trials(const Finalists& finalists, const ExperimentDir& dir) {
  if (!find_description(local_disk(), dir)) return std::ssize(finalists.reruns) * finalists.seeds;
  const Snapshot earlier = read_snapshot(dir);
  std::int64_t count = std::ssize(earlier.state.trials());
  for (const auto& runs : finalists.runs_in(earlier.state))
    count += std::ranges::count(runs, nullptr);
  return count;
}

}  // namespace

RunResult confirm(const RerunRequest& request, std::optional<std::int64_t> top,
                  std::optional<std::int64_t> seeds) {
  for (const std::int64_t count : {top.value_or(1), seeds.value_or(1)}) {
    if (count < 1 || count > 10'000) throw UsageError("top and seeds are each from 1 to 10,000.");
  }
  const Source source(request);
  const ExperimentDir dir(source.snapshot().dir.confirmation());
  if (source.snapshot().config.contains("confirm")) {
    throw UsageError(fmt::format("{} is a confirmation itself. Give the search's directory.",
                                 source.snapshot().dir.root().string()));
  }
  const auto found = find_description(local_disk(), dir);
  const Finalists earlier =
      found ? Finalists::from_json(found->config.value("confirm", Json())) : Finalists();
  const Finalists finalists =
      choose_finalists(source, top.value_or(earlier.top), seeds.value_or(earlier.seeds));
  if (!found && !request.options.quiet) source.warn_of_own_files();
  Json settings = source.settings("confirm");
  settings["checkpoint"].update({{"at_end", false}, {"keep_best", 0}, {"num_to_keep", 0}});
  Spec spec = source.edited(std::move(settings), false);
  spec.set({"num_samples"}, count_trials(finalists, dir));
  spec.set({"confirm"}, finalists.json());
  return source.run(spec, dir.root(), request.options);
}

}  // namespace tune
