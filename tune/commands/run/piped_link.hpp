#pragma once

#include <cstdint>
#include <map>

#include "tune/controller/driver_link.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/line_buffer.hpp"
#include "tune/execution/local/local_host.hpp"

namespace tune {

/// The descriptors of two pipes that the driver has passed on.
struct DriverPipes {
  Descriptor to_driver;
  Descriptor from_driver;
};

/// A DriverLink in JSON lines. The driver reads at all times, so a write does not wait for long.
class PipedLink final : public DriverLink {
 public:
  PipedLink(LocalHost& host, const DriverPipes& pipes) : host_(&host), pipes_(&pipes) {}

  void tell(const Json& event) override;
  void ask(Json question, Listener on_answer) override;
  void listen(Listener listener) override;

 private:
  void take(std::string_view bytes);
  void abort_questions();

  LocalHost* host_;
  const DriverPipes* pipes_;
  Listener listener_;
  LineBuffer input_;
  std::map<std::int64_t, Listener> questions_;
  std::int64_t asked_ = 0;
  bool is_gone_ = false;
};

}  // namespace tune
