#include "tune/execution/slurm/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "tune/core/error.hpp"
#include "tune/execution/slurm/step.hpp"
#include "tune/store/disk.hpp"

namespace tune::cluster {
namespace {

// A file whose name no node can have seen before.
class Probe {
 public:
  explicit Probe(const ExperimentDir& dir)
      : path_(dir.root() /
              fmt::format("{}{:08x}", ExperimentDir::probe_prefix, std::random_device()())) {
    local_disk().write(path_, "");
  }
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() { local_disk().remove(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace

Cluster::Cluster(LocalHost& host, const Request& request, const ExperimentDir& dir,
                 Callbacks callbacks)
    : host_(&host), callbacks_(std::move(callbacks)) {
  const Probe probe(dir);
  const std::vector<std::string> agent{request.agent, probe.path(),
                                       request.wants_gpus ? "gpus" : "cpus"};
  const auto steps = steps_on(host, request.nodes, request.wants_gpus, agent);
  for (const AllocatedNode& node : request.nodes) {
    links_.push_back(
        std::make_unique<Link>(host, node.name, steps[links_.size()],
                               [this, index = links_.size()] { on_change(*links_[index]); }));
  }
  while (has_any(Link::Stage::connecting)) host.run();
  choose_usable(request.nodes, dir);
}

// All at once, since each link waits for its own step to end.
Cluster::~Cluster() {
  for (const auto& link : links_) link->hang_up();
}

bool Cluster::has_any(Link::Stage stage) const {
  return std::ranges::any_of(links_, [&](const auto& link) { return link->stage() == stage; });
}

void Cluster::choose_usable(const std::vector<AllocatedNode>& nodes, const ExperimentDir& dir) {
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const auto& link = links_[i];
    if (link->has_refused()) {
      throw UsageError(fmt::format(
          "the node {} does not see {}. Give a --dir on a file system that all the nodes share.",
          link->node().name, dir.root().string()));
    }
    if (link->stage() == Link::Stage::up) {
      usable_.push_back(link.get());
      Node& node = capacity_.emplace_back(link->node());
      if (nodes[i].cpus) node.cpu = std::min(node.cpu, *nodes[i].cpus * whole_share);
    } else {
      callbacks_.warn(fmt::format("the node {} is not used. Its step {}", link->node().name,
                                  link->cause_of_loss()));
    }
  }
  if (usable_.empty()) {
    throw UsageError(
        "no node of the Slurm allocation can be used. To run on this machine alone, give --cpus.");
  }
}

void Cluster::on_change(const Link& link) {
  if (usable_.empty()) host_->stop();
  const auto place = std::ranges::find(usable_, &link);
  if (place == usable_.end()) return;
  callbacks_.on_node_lost(static_cast<std::size_t>(place - usable_.begin()));
  if (link.stage() == Link::Stage::lost) {
    callbacks_.warn(fmt::format("the node {} is lost, and its trials go on elsewhere. Its step {}",
                                link.node().name, link.cause_of_loss()));
  } else if (!has_any(Link::Stage::up)) {
    callbacks_.on_job_ending();
  }
}

}  // namespace tune::cluster
