#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tune/execution/pool/launcher.hpp"
#include "tune/protocol/messages.hpp"

namespace tune {

/// A worker as the pool sees it: one process or a group of them, which takes orders and gives
/// messages. Destroying it kills them. The members without a comment are as in Process.
class Connection {
 public:
  struct Events {
    std::function<void(const protocol::Hello&)> on_hello;
    /// Only for an attempt that has been sent its Start, and has not finished.
    std::function<void(protocol::AttemptId, protocol::Message)> on_message;
    /// `violation` completes "the worker …".
    std::function<void(const std::string& violation)> on_protocol_error;
    /// It can take no more orders.
    std::function<void()> on_closed;
    std::function<void(std::string_view bytes)> on_output;
    /// The last event. The listener may destroy the connection in it.
    std::function<void(const Exit&)> on_exit;
    std::function<void(const std::string& warning)> on_warning;
    std::function<void(const std::string& address, std::int64_t port)> on_address;
  };

  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  [[nodiscard]] virtual std::int64_t pid() const = 0;
  virtual bool send(protocol::AttemptId attempt, const protocol::Order& order) = 0;
  virtual void drain_output() = 0;
  virtual void hang_up() = 0;
  virtual void kill(bool is_forced) = 0;
};

/// Starts one process. Here, and nowhere else, orders become lines and lines become messages.
std::unique_ptr<Connection> launch_worker(Launcher& launcher, const Launch& launch,
                                          Connection::Events events);

}  // namespace tune
