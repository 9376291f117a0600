#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/resources.hpp"
#include "tune/execution/pool/launcher.hpp"

// What a controller and a node's agent say to each other. Both come from one installation, so this
// is no public protocol.

namespace tune::cluster {

/// The agent's first line. Whatever a site's prolog prints before it is passed over.
inline constexpr std::string_view greeting = "tune-agent 1\n";

enum class Kind : char {
  // To the agent.
  launch = 'L',
  order = 'O',
  hang_up = 'H',
  terminate = 'T',
  kill = 'K',
  // From the agent.
  offer = 'f',
  refusal = 'r',
  started = 's',
  address = 'a',
  input = 'i',
  output = 'o',
  exit = 'x',
  /// Slurm has told the node's processes to end.
  leaving = 'l',
  /// Answers a pulse while a worker waits for an order, and is not answered itself.
  echo = 'e',
  // Either way.
  pulse = 'P',
};

struct Frame {
  Kind kind = Kind::pulse;
  /// The process that it is about.
  std::int64_t id = 0;
  std::string_view payload;
};

/// Appends "KIND ID SIZE:" and the payload, and ends the line if that has not: Slurm passes output
/// on by lines.
void append_frame(std::string& out, const Frame& frame);

class FrameReader {
 public:
  void append(std::string_view bytes);
  /// It is valid until the next `append`. Throws an Error for what is no frame.
  std::optional<Frame> next();

 private:
  std::string bytes_;
  std::size_t start_ = 0;
};

std::string encode(const Launch& launch);
Launch decode_launch(std::string_view payload);

std::string encode(const Exit& exit);
Exit decode_exit(std::string_view payload);

/// Without its name.
std::string encode(const Node& node);
Node decode_node(std::string_view payload);

/// A side that has said nothing for this long sends a pulse. Silence is counted in such periods,
/// not by the clock, so a job that Slurm has suspended loses nothing.
inline constexpr double pulse_s = 1;

}  // namespace tune::cluster
