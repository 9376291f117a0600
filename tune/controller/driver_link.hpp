#pragma once

#include <functional>

#include "tune/core/json.hpp"

namespace tune {

/// A live channel to the program that has started the run, and holds the user's stoppers, callbacks
/// and `sample_from` functions. docs/architecture.md lists the messages.
class DriverLink {
 public:
  using Listener = std::function<void(const Json&)>;

  DriverLink() = default;
  DriverLink(const DriverLink&) = delete;
  DriverLink& operator=(const DriverLink&) = delete;
  virtual ~DriverLink() = default;

  virtual void tell(const Json& event) = 0;
  /// `on_answer` is called once, later, on the loop. If the driver is gone, it gets {"abort":
  /// true}.
  virtual void ask(Json question, Listener on_answer) = 0;
  /// For what the driver says unasked.
  virtual void listen(Listener listener) = 0;
};

}  // namespace tune
