#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tune/commands/run/driver.hpp"
#include "tune/core/rerun.hpp"
#include "tune/store/description.hpp"
#include "tune/views/history.hpp"
#include "tune/views/snapshot.hpp"

namespace tune {

/// What `replay`, `retrain` and `confirm` all take.
struct RerunRequest {
  /// Its `dir` is the experiment whose results are trained again.
  RunOptions options;
  Registry registry;
  /// Applies each --set.
  std::function<void(Spec&)> edit;
  Viewer viewer;
};

/// The experiment whose results are trained again. The reruns are an experiment of their own, with
/// this one's trainable and resources, but with neither its searcher nor its scheduler. So those
/// two need not be in the registry.
class Source {
 public:
  explicit Source(const RerunRequest& request);

  [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }

  /// As in winners.hpp, but it throws a UsageError.
  [[nodiscard]] Moment named_result(TrialId trial,
                                    std::optional<std::int64_t> iteration = {}) const;

  /// The schedule behind a result, with the limit at which it comes to that result.
  [[nodiscard]] Rerun rerun(const Moment& moment) const;

  /// The reruns' config, before any --set, and without "rerun" or "confirm". Its `stop` holds the
  /// scheduler's `max_t` too.
  [[nodiscard]] Json settings(std::string_view command) const;

  /// `settings` after each --set. Those that the journal overrules are refused, and so are those
  /// of `stop` and `param_space` unless it `may_change_training`.
  [[nodiscard]] Spec edited(Json settings, bool may_change_training) const;

  /// If tune has no checkpoint of any trial, the trainable's own files are the only models.
  void warn_of_own_files() const;

  /// Runs the reruns in `out`, or resumes them.
  [[nodiscard]] RunResult run(const Spec& spec, const std::filesystem::path& out,
                              RunOptions options) const;

 private:
  /// A result's "epoch", if it has the metric too.
  struct Epoch {
    Epoch(const Result& result, const ExperimentState& state)
        : value(state.objective().score(result) ? result.number("epoch") : std::nullopt) {}
    std::optional<double> value;
  };

  void warn_of_edited_code() const;

  const RerunRequest* request_;
  History<Epoch> epochs_;
  Snapshot snapshot_;
  std::filesystem::path base_dir_;
};

}  // namespace tune
