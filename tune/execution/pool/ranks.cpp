#include "tune/execution/pool/ranks.hpp"

#include <algorithm>

#include "tune/core/text.hpp"

namespace tune {
namespace {

// Left to themselves, these libraries listen on the address that the machine's name has.
void keep_to_loopback(Launch& launch) {
  launch.environment["MASTER_ADDR"] = "127.0.0.1";
  for (const char* name : {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "TP_SOCKET_IFNAME"}) {
    if (environment_variable(name).empty()) launch.environment[name] = "lo";
  }
}

}  // namespace

void describe_ranks(std::vector<Rank>& ranks) {
  const auto node_of = [](const Rank& rank) { return rank.launch.node; };
  std::vector<std::size_t> nodes;
  for (const Rank& rank : ranks) {
    if (std::ranges::count(nodes, node_of(rank)) == 0) nodes.push_back(node_of(rank));
  }
  for (auto rank = ranks.begin(); rank != ranks.end(); ++rank) {
    const std::size_t node = node_of(*rank);
    auto& variables = rank->launch.environment;
    // Tells these from the same variables of a launcher that started tune itself.
    variables["TUNE_GROUP"] = "1";
    variables["RANK"] = std::to_string(rank - ranks.begin());
    variables["WORLD_SIZE"] = std::to_string(ranks.size());
    variables["LOCAL_RANK"] =
        std::to_string(std::ranges::count(ranks.begin(), rank, node, node_of));
    variables["LOCAL_WORLD_SIZE"] = std::to_string(std::ranges::count(ranks, node, node_of));
    variables["NODE_RANK"] = variables["GROUP_RANK"] =
        std::to_string(std::ranges::find(nodes, node) - nodes.begin());
    variables["GROUP_WORLD_SIZE"] = std::to_string(nodes.size());
    if (nodes.size() == 1) keep_to_loopback(rank->launch);
  }
  ranks.front().launch.leads_group = true;
}

}  // namespace tune
