#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tune/execution/slurm/allocation.hpp"
#include "tune/execution/slurm/link.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune::cluster {

/// The nodes of a Slurm allocation, each behind an agent that runs as one step.
class Cluster final : public Launcher {
 public:
  struct Callbacks {
    std::function<void(const std::string&)> warn;
    /// The node is lost or about to be. It comes before the exits of the node's processes.
    std::function<void(std::size_t node)> on_node_lost;
    /// Slurm has told all that are left to end.
    std::function<void()> on_job_ending;
  };

  struct Request {
    std::vector<AllocatedNode> nodes;
    std::filesystem::path agent;
    bool wants_gpus = false;
  };

  /// Runs the host's loop until each node has answered or failed. Throws a UsageError if none is
  /// up, or one does not see `dir`.
  Cluster(LocalHost& host, const Request& request, const ExperimentDir& dir, Callbacks callbacks);
  ~Cluster() override;

  /// Of the nodes that came up. A launch's `node` counts among these.
  [[nodiscard]] const Capacity& capacity() const { return capacity_; }

  std::unique_ptr<Process> launch(const Launch& launch, ProcessEvents events) override {
    return usable_.at(launch.node)->launch(launch, std::move(events));
  }

 private:
  [[nodiscard]] bool has_any(Link::Stage stage) const;
  void choose_usable(const std::vector<AllocatedNode>& nodes, const ExperimentDir& dir);
  void on_change(const Link& link);

  LocalHost* host_;
  Callbacks callbacks_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<Link*> usable_;
  Capacity capacity_;
};

}  // namespace tune::cluster
