// What `srun` runs on each node of an allocation. Usage: tune-agent PROBE cpus|gpus

#include <iostream>
#include <string_view>

#include "tune/execution/slurm/agent.hpp"

int main(int argc, char** argv) try {
  if (argc != 3)
    throw std::invalid_argument("tune starts this by itself, inside a Slurm allocation.");
  tune::cluster::run_agent(argv[1], std::string_view(argv[2]) == "gpus");
} catch (const std::exception& error) {
  std::cerr << "tune-agent: " << error.what() << '\n';
  return 1;
}
