#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tune/controller/attempt.hpp"
#include "tune/controller/checkpoint_policy.hpp"
#include "tune/controller/outcome.hpp"
#include "tune/controller/metric_check.hpp"
#include "tune/core/loop.hpp"
#include "tune/execution/pool/pool.hpp"
#include "tune/config/experiment.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Runs an experiment: a single-threaded state machine that decides, and leaves processes to the
/// pool, files to the store and time to the loop. Each fact is journalled before a worker hears of
/// what follows from it. If anything throws on the loop, the run is over and can be resumed.
class TuneController final : private Pool::Listener {
 public:
  struct Callbacks {
    std::function<void(const std::string&)> warn;
    /// Several times a second.
    std::function<void()> on_tick;
    /// Once, after which the loop should stop.
    std::function<void(const Outcome&)> on_done;
  };

  /// The searcher, the scheduler and `policy` must be among the store's observers.
  TuneController(const Experiment& experiment, CheckpointPolicy& policy, Store& store, Pool& pool,
                 Loop& loop, Callbacks callbacks);

  void start(bool retry_errored);

  /// The first call saves each running trial at its next report. The second stops now.
  void interrupt();
  /// As the first interrupt does, however often it is called.
  void stop_gently();

  /// The node takes no more trials. Those that fail there go on elsewhere, at no cost of a retry.
  void give_up_node(std::size_t node);

 private:
  using Phase = Attempt::Phase;

  // The run: tune_controller.cpp
  void tell_scale();
  void tick();
  void advance();
  void fill_slots();
  [[nodiscard]] bool has_trials_left() const;
  bool make_room();
  void launch_next();
  bool create_trial();
  void wind_down(Outcome outcome);
  void enforce_deadlines();
  void close();
  void finish();

  // Trials between attempts: held_trials.cpp
  void offer_to_scheduler(TrialId trial);
  void retire(Attempt& attempt);
  void consult_scheduler(bool is_searcher_waiting = false);
  void settle_for_searcher();
  void perform(const Wake& wake);
  void perform(const Exploit& exploit);
  void perform(const Compute& compute);
  void pass_over_held();

  // One attempt: attempt_steps.cpp
  void on_ready(TrialId trial) override;
  void on_message(TrialId trial, protocol::Message message) override;
  void on_lost(TrialId trial, Failure failure) override;
  void on_warning(const std::string& warning) override { callbacks_.warn(warning); }
  void on_room() override { advance(); }

  void choose_checkpoint(Attempt& attempt);
  void begin(Attempt& attempt);
  void on_report(Attempt& attempt, protocol::Report report);
  [[nodiscard]] Verdict judge(const Attempt& attempt);
  void save_then(Attempt& attempt, Verdict verdict);
  void order_save(Attempt& attempt);
  void on_saved(Attempt& attempt, const protocol::Saved& saved);
  void seal(Attempt& attempt);
  void commit(Attempt& attempt, CheckpointId checkpoint, double saving_since);
  void record_verdict(const Attempt& attempt);
  void carry_out(Attempt& attempt);
  void end_trial(const TrialEnded& fact);
  void drop_surplus(TrialId trial);

  // An attempt that reaches a limit, or returns: attempt_ends.cpp
  [[nodiscard]] bool may_finish(const Attempt& attempt) const;
  [[nodiscard]] EndReason reason_to_end(const Attempt& attempt) const;
  void drop_late_result(Attempt& attempt, const Json& metrics);
  void record_late_error(const Attempt& attempt, const std::string& error);
  void on_closing(Attempt& attempt, const protocol::Closing& closing);
  [[nodiscard]] Json with_whole_best(const Attempt& attempt, Json summary);
  void on_finished(Attempt& attempt, const protocol::Finished& finished);

  // An attempt that ends badly: attempt_failures.cpp
  void expel(Attempt& attempt, const std::string& offence);
  void lose(Attempt& attempt, Failure failure);
  void fail(Attempt& attempt, const Failure& failure);
  [[nodiscard]] RetryDecision decision_to(const Failure& failure, const TrialState& trial) const;
  void abandon(Attempt& attempt);
  void forget(Attempt& attempt);

  void enter(Attempt& attempt, Phase phase);
  void order(Attempt& attempt, Phase phase, protocol::Order order);
  [[nodiscard]] const TrialState& trial_of(const Attempt& attempt) const;
  [[nodiscard]] Resources resources_for(const TrialState& trial) const;

  const Experiment* experiment_;
  CheckpointPolicy* policy_;
  Store* store_;
  Pool* pool_;
  Loop* loop_;
  Callbacks callbacks_;
  MetricCheck sanity_;

  // A trial that is not running is in line for a worker, or held by the scheduler, or has ended.
  std::deque<TrialId> waiting_;
  std::set<TrialId> held_;
  std::map<TrialId, Attempt> attempts_;
  bool is_computing_ = false;
  bool is_search_over_ = false;
  // The limits at which the trainable has been seen not to end by itself.
  std::set<std::string> outlasted_;
  bool has_told_of_closing_report_ = false;
  bool has_told_of_partial_best_ = false;

  // Set once no more attempts are to begin.
  std::optional<Outcome> outcome_;
  double winding_down_since_ = 0;
  bool was_interrupted_ = false;
  int interrupts_ = 0;
  bool is_closing_ = false;
  bool is_done_ = false;
};

}  // namespace tune
