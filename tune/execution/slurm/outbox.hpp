#pragma once

#include <functional>
#include <string>
#include <utility>

#include "tune/execution/local/local_host.hpp"
#include "tune/execution/slurm/frames.hpp"

namespace tune::cluster {

/// The frames that one side has yet to send. What comes up together goes in one write, since
/// Slurm's sockets hold a small write back until the one before is acknowledged.
class Outbox {
 public:
  /// `send` returns false if it can take nothing now.
  Outbox(LocalHost& host, std::function<bool(const std::string&)> send, std::string opening = "")
      : host_(&host), send_(std::move(send)), unsent_(std::move(opening)) {}

  [[nodiscard]] bool is_empty() const { return unsent_.empty(); }

  void say(const Frame& frame) {
    append_frame(unsent_, frame);
    has_spoken_ = has_spoken_ || frame.kind != Kind::pulse;
    if (!std::exchange(will_flush_, true)) host_->soon([this] { flush(); });
  }

  /// Call it every `pulse_s`.
  void pulse_if_silent() {
    if (!std::exchange(has_spoken_, false)) say({.kind = Kind::pulse});
  }

  void flush() {
    if (send_(unsent_)) {
      unsent_.clear();
      will_flush_ = false;
    } else {
      host_->after(0.001, [this] { flush(); });
    }
  }

 private:
  LocalHost* host_;
  std::function<bool(const std::string&)> send_;
  std::string unsent_;
  bool will_flush_ = false;
  bool has_spoken_ = false;
};

}  // namespace tune::cluster
