#include "tune/execution/slurm/slurm_command.hpp"

#include <fmt/format.h>

#include <iostream>
#include <optional>

#include "tune/core/error.hpp"
#include "tune/execution/local/program.hpp"

namespace tune::cluster {

SlurmAnswer run_slurm_command(LocalHost& host, std::vector<std::string> command) {
  const std::string name = command.front();
  command.front() = find_program(name, ".");
  SlurmAnswer answer;
  std::string complaints;
  std::optional<Exit> ending;
  const auto process = host.launch_piped(
      command, {.on_input = [&](std::string_view bytes) { answer.output += bytes; },
                .on_output = [&](std::string_view bytes) { complaints += bytes; },
                .on_exit =
                    [&](const Exit& exit) {
                      ending = exit;
                      host.stop();
                    }});
  process->hang_up();
  while (!ending) host.run();
  if (ending->cause == Exit::Cause::success) {
    std::cerr << complaints;
  } else {
    complaints.erase(complaints.find_last_not_of('\n') + 1);
    answer.failure = fmt::format("{} {}.{}{}", name, ending->description,
                                 complaints.empty() ? "" : "\n", complaints);
  }
  return answer;
}

std::string query_slurm(LocalHost& host, const std::vector<std::string>& command) {
  for (int tries = 1;; ++tries) {
    const SlurmAnswer answer = run_slurm_command(host, command);
    if (answer.failure.empty()) return answer.output;
    if (tries == 3) throw UsageError(answer.failure);
  }
}

}  // namespace tune::cluster
