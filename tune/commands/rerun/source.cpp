#include "tune/commands/rerun/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <span>
#include <utility>

#include "tune/commands/run/preflight.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/store/sources.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

// Infinite if `stop` has no lower bound on that metric.
double bound_on(const Json& stop, const Json& metric) {
  Json bound = metric.is_string() ? stop.value(metric.get<std::string>(), Json()) : Json();
  if (bound.is_object()) bound = bound.value("above", Json());
  return bound.is_number() ? bound.get<double>() : HUGE_VAL;
}

Json stop_with_max_t(const Json& config) {
  Json stop = value_at(config, "/stop");
  if (!stop.is_object()) stop = Json::object();
  const Json max_t = value_at(config, "/scheduler/max_t");
  Json time_attr = value_at(config, "/scheduler/time_attr");
  if (!time_attr.is_string()) time_attr = "training_iteration";
  if (max_t.is_number() && max_t < bound_on(stop, time_attr))
    stop[time_attr.get<std::string>()] = max_t;
  return stop;
}

std::optional<std::int64_t> last_iteration_of(const Json& config) {
  const Json stop = stop_with_max_t(config);
  const double last = std::min(bound_on(stop, "training_iteration"),
                               bound_on(stop, value_at(config, "/trainable/iteration")));
  if (last > 1e15) return std::nullopt;
  return static_cast<std::int64_t>(std::max(std::ceil(last), 1.0));
}

// A copy of a pickled trainable in another experiment's directory, until that run adopts it.
class IncomingTrainable {
 public:
  IncomingTrainable(const ExperimentDir& from, const ExperimentDir& to)
      : path_(to.root() / fmt::format("{}{}", ExperimentDir::incoming_prefix, ::getpid())),
        is_dir_new_(!fs::exists(to.root())) {
    fs::create_directories(path_);
    for (const auto& file : fs::directory_iterator(from.pickled())) {
      // Nothing writes to these files, and their arrays may be large.
      std::error_code is_other_disk;
      fs::create_hard_link(file, path_ / file.path().filename(), is_other_disk);
      if (is_other_disk) fs::copy_file(file, path_ / file.path().filename());
    }
    const fs::path manifest = "manifest.json";
    is_edited_ = fs::exists(to.pickled() / manifest) &&
                 read_file(to.pickled() / manifest) != read_file(path_ / manifest);
  }
  IncomingTrainable(const IncomingTrainable&) = delete;
  IncomingTrainable& operator=(const IncomingTrainable&) = delete;
  ~IncomingTrainable() {
    local_disk().remove(path_);
    if (std::error_code not_empty; is_dir_new_) fs::remove(path_.parent_path(), not_empty);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] bool is_edited() const { return is_edited_; }

 private:
  fs::path path_;
  bool is_dir_new_;
  bool is_edited_ = false;
};

}  // namespace

Source::Source(const RerunRequest& request)
    : request_(&request),
      snapshot_(read_snapshot(ExperimentDir(request.options.dir), &epochs_)),
      base_dir_(stored_spec(snapshot_.dir).base_dir()) {}

Moment Source::named_result(TrialId trial, std::optional<std::int64_t> iteration) const {
  const ExperimentState& state = snapshot_.state;
  if (trial.value < 0 || trial.value >= std::ssize(state.trials()))
    throw UsageError(fmt::format("there is no trial {}.", trial));
  try {
    return tune::named_result(state.trial(trial), iteration, state);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

Rerun Source::rerun(const Moment& moment) const {
  Rerun rerun = rerun_of(moment, snapshot_.state);
  // A rerun's parts name the trials of another journal.
  if (!moment.trial->rerun) {
    const auto is_known = [](const Epoch& each) {
      return each.value >= 0 && std::isfinite(each.value.value());
    };
    for (Rerun::Part& part : rerun.schedule) {
      const auto rows = std::span(epochs_.rows_of(part.trial)).first(part.to).subspan(part.from);
      if (std::ranges::all_of(rows, is_known)) part.epoch = rows.back().value;
    }
  }
  const auto last = last_iteration_of(snapshot_.config);
  if (last && snapshot_.config.at("trainable").contains("script"))
    rerun.script_end = std::max(*last, rerun.script_end.value_or(0));
  rerun.limit = rerun.length();
  // With another seed, a trainable that stops by a rule of its own may need longer to come to its
  // end. It gets as long as the search allowed.
  if (rerun.is_to_end && moment.trial->end_reason == EndReason::finished) {
    rerun.limit.reset();
    if (last)
      rerun.limit = rerun.length() + std::max<std::int64_t>(*last - moment.trial->iteration(), 0);
  }
  return rerun;
}

Json Source::settings(std::string_view command) const {
  Json config = snapshot_.config;
  config["name"] = fmt::format("{}-{}", snapshot_.name(), command);
  config["scope"] = "last";
  config["stop"] = stop_with_max_t(config);
  config["checkpoint"] = {{"frequency", value_at(config, "/checkpoint/frequency")}};
  for (const char* key :
       {"search", "scheduler", "warm_start", "num_samples", "patience", "time_budget_s",
        "iteration_budget", "rerun", "confirm", "driver", "fail_fast"})
    config.erase(key);
  return config;
}

Spec Source::edited(Json settings, bool may_change_training) const {
  Spec spec(std::move(settings), base_dir_, snapshot_.dir.description());
  request_->edit(spec);
  std::vector<std::string> settled{"search",   "scheduler", "warm_start", "num_samples",
                                   "patience", "metric",    "mode",       "scope",
                                   "rerun",    "confirm",   "constraints"};
  if (!may_change_training) settled.insert(settled.end(), {"param_space", "stop"});
  for (const std::string& key : settled) {
    if (!spec.is_assigned('/' + key)) continue;
    throw UsageError(fmt::format(
        "--set {} would change nothing: the configs and their lengths come from the journal.",
        key));
  }
  return spec;
}

RunResult Source::run(const Spec& spec, const fs::path& out, RunOptions options) const {
  const ExperimentDir dir(out);
  options.dir = dir.root();
  Driver driver{.viewer = request_->viewer};
  std::optional<IncomingTrainable> incoming;
  if (spec.document().at("trainable").contains("pickled")) {
    driver.pickled = incoming.emplace(snapshot_.dir, dir).path();
    if (incoming->is_edited()) driver.edited_code = "the trainable";
  }
  warn_of_edited_code();
  return run_with_driver(driver, spec, request_->registry, options);
}

void Source::warn_of_own_files() const {
  const auto has_saved = [](const TrialState& trial) { return trial.next_checkpoint.value > 0; };
  if (std::ranges::any_of(snapshot_.state.trials(), has_saved)) return;
  std::cerr << "If the trainable saves to a file that is named by its config, these runs overwrite "
               "the search's. Files in trial.dir are safe.\n";
}

void Source::warn_of_edited_code() const {
  const Description description = read_description(local_disk(), snapshot_.dir);
  const auto edited = edited_sources(description.sources, source_checksums(description));
  if (edited.empty()) return;
  std::cerr << fmt::format("tune: {} has changed since the search, and the new code is trained.\n",
                           printable(fmt::to_string(fmt::join(edited, ", ")), 500));
}

}  // namespace tune
