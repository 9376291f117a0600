#include "tune/commands/rerun/confirm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "tune/core/space.hpp"
#include "tune/rerun/finalists.hpp"
#include "tune/views/front.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

std::vector<Moment> candidates_in(const Source& source, const std::vector<TrialId>& named) {
  const ExperimentState& state = source.snapshot().state;
  std::vector<Moment> moments;
  if (named.empty()) {
    moments = expect_top(state, countless);
    if (!has_front(state)) return moments;
    const std::vector<Moment> front = pareto_front(state);
    std::erase_if(moments, [&](const Moment& each) { return !is_on(front, each.trial->id); });
    return moments;
  }
  for (const TrialId trial : named) moments.push_back(source.named_result(trial));
  std::ranges::stable_sort(moments, [&](const Moment& a, const Moment& b) {
    return state.objective().beats(*a.result, b.result);
  });
  return moments;
}

// Of several trials with one config, as in a repeated grid, only the best is a finalist.
Finalists choose_finalists(const Source& source, const std::vector<TrialId>& named,
                           std::int64_t top, std::int64_t seeds) {
  const ExperimentState& state = source.snapshot().state;
  const auto is_same_part = [](const Rerun::Part& one, const Rerun::Part& other) {
    return one.from == other.from && one.config.json() == other.config.json();
  };
  Finalists finalists{.top = top,
                      .seeds = seeds,
                      .are_named = !named.empty(),
                      .first_id = std::ssize(state.trials())};
  for (const Moment& moment : candidates_in(source, named)) {
    Rerun rerun = source.rerun(moment);
    const auto has_its_configs = [&](const Rerun& other) {
      return std::ranges::equal(rerun.schedule, other.schedule, is_same_part);
    };
    if (std::ranges::any_of(finalists.reruns, has_its_configs)) continue;
    finalists.reruns.push_back(std::move(rerun));
    finalists.search_scores.push_back(
        moment.result->number(state.objective().metric).value_or(NAN));
    if (named.empty() && std::ssize(finalists.reruns) == top) break;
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

RunResult confirm(const RerunRequest& request, Contest contest) {
  auto& [top, seeds, trials] = contest;
  if (top && !trials.empty()) throw UsageError("give either top or the trials, not both.");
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
  if (earlier.are_named && !top && trials.empty())
    std::ranges::transform(earlier.reruns, std::back_inserter(trials), &Rerun::original);
  const Finalists finalists =
      choose_finalists(source, trials, top.value_or(earlier.top), seeds.value_or(earlier.seeds));
  if (!found && !request.options.quiet) source.warn_of_own_files();
  Json settings = source.settings("confirm");
  settings["checkpoint"].update({{"at_end", false}, {"keep_best", 0}, {"num_to_keep", 0}});
  Spec spec = source.edited(std::move(settings), false);
  spec.set({"num_samples"}, count_trials(finalists, dir));
  spec.set({"confirm"}, finalists.json());
  return source.run(spec, dir.root(), request.options);
}

}  // namespace tune
