#include "tune/execution/local/finished_command.hpp"

#include <fmt/format.h>

#include <iostream>
#include <optional>

#include "tune/execution/local/program.hpp"

namespace tune {

FinishedCommand run_to_end(LocalHost& host, std::vector<std::string> command,
                           const std::filesystem::path& base_dir) {
  const std::string name = command.front();
  command.front() = find_program(name, base_dir);
  FinishedCommand answer;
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

}  // namespace tune
