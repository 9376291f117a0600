#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <string>

#include "tune/protocol/messages.hpp"
#include "tune/worker/cache.hpp"
#include "tune/worker/channel.hpp"
#include "tune/worker/trial.hpp"

namespace tune::worker {

/// Unwinds a trainable. It is not a std::exception, so that ordinary handlers let it pass.
struct Halted {};

/// The worker's side of one attempt at a trial: what stands behind a Trial.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(Channel& channel, Cache& cache, protocol::AttemptId id, protocol::Start start);

  /// Runs `train` and tells the pool how it went. Returns whether the worker can take another.
  bool run(const TrainFunction& train);

  [[nodiscard]] protocol::AttemptId id() const { return id_; }
  [[nodiscard]] const protocol::Start& start() const { return start_; }
  [[nodiscard]] std::int64_t iteration() const { return iteration_; }
  [[nodiscard]] Cache& cache() const { return *cache_; }

  void seed_generators() const;
  void report(const Metrics& metrics);
  void track(const std::string& name, StateCallback save, const StateCallback& load);
  /// The first guard to die ends all tracking, after a last save: a checkpoint is never partial.
  void untrack() noexcept;

 private:
  enum class Stage : std::uint8_t { training, untracked, halted, over };

  [[nodiscard]] bool has_reported() const { return iteration_ > start_.iteration; }
  void send(const protocol::Message& message);
  bool await_proceed();
  void save(const std::filesystem::path& dir) const;
  void finish(protocol::Finished finished);

  Channel* channel_;
  Cache* cache_;
  protocol::AttemptId id_;
  protocol::Start start_;
  std::int64_t iteration_;
  Stage stage_ = Stage::training;
  std::map<std::string, StateCallback> savers_;
  // What a save threw. The pool awaits its answer, so the attempt fails even if that is caught.
  std::exception_ptr failed_save_;
};

}  // namespace tune::worker
