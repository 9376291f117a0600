#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/execution/local/local_host.hpp"
#include "tune/execution/slurm/frames.hpp"
#include "tune/execution/slurm/outbox.hpp"

namespace tune::cluster {

/// The controller's end of the channel to one node's agent. The processes that it launches must
/// not outlive it.
class Link {
 public:
  enum class Stage : std::uint8_t { connecting, up, leaving, lost };

  /// `on_change` is called at each new stage. For a loss, that is before the node's processes get
  /// their `on_exit`.
  Link(LocalHost& host, std::string name, const std::vector<std::string>& command,
       std::function<void()> on_change);

  [[nodiscard]] Stage stage() const { return stage_; }
  /// It has CPUs and GPUs once the link is up.
  [[nodiscard]] const Node& node() const { return node_; }
  /// Completes "the node …".
  [[nodiscard]] const std::string& cause_of_loss() const { return cause_; }
  [[nodiscard]] bool has_refused() const { return has_refused_; }

  std::unique_ptr<Process> launch(const Launch& launch, ProcessEvents events);
  /// The agent then exits.
  void hang_up() { channel_->hang_up(); }

 private:
  class Remote;

  void on_bytes(std::string_view bytes);
  void take(const Frame& frame);
  void report_exit(std::int64_t id, const Exit& exit);
  void say(const Frame& frame);
  void pulse();
  void enter(Stage stage);
  void mark_lost(std::string cause);

  LocalHost* host_;
  Node node_;
  std::function<void()> on_change_;
  Stage stage_ = Stage::connecting;
  std::string cause_;
  bool has_refused_ = false;

  // What came before the greeting, until that has come.
  std::optional<std::string> preamble_{std::in_place};
  std::string complaints_;
  FrameReader reader_;
  Outbox outbox_{*host_, [this](const std::string& bytes) { return channel_->send(bytes); }};
  int silent_pulses_ = 0;

  std::int64_t next_id_ = 0;
  std::map<std::int64_t, Remote*> remotes_;
  std::unique_ptr<Process> channel_;
};

}  // namespace tune::cluster
