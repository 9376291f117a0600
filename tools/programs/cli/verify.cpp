// `tune verify`.

#include "tune/commands/verify/verify.hpp"

#include <fmt/format.h>

#include <array>
#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/commands/verify/baseline.hpp"
#include "tune/core/text.hpp"

namespace tune::cli {
namespace {

void print(const Finding& finding) {
  constexpr std::array labels{"ok", "FAILED", "unclear", "skipped"};
  std::cout << fmt::format("{:<8}{}\n", labels.at(static_cast<std::size_t>(finding.kind)),
                           finding.check);
  for (std::string_view rest = finding.detail; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    std::cout << fmt::format("{:<8}{}\n", "", printable(line, 1000));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  std::cout.flush();
}

// A trainable that was given to `tune.run` has no config but the one in its directory.
Experiment experiment_to_verify(Arguments arguments) {
  const ExperimentDir dir(arguments.config);
  if (std::error_code gone; !std::filesystem::exists(dir.description(), gone))
    return prepare_experiment(spec_from_config(arguments), built_in_registry());
  arguments.run.dir = dir.root();
  Experiment experiment =
      prepare_experiment(spec_from_dir(arguments), registry_for(dir), dir, false);
  if (experiment.driver.configs) {
    throw UsageError(
        "verify draws configs of its own, but these are made by functions in your script.");
  }
  return experiment;
}

}  // namespace

int verify_command(const Arguments& arguments) {
  const Experiment experiment = experiment_to_verify(arguments);
  check_restore(experiment);
  bool has_failed = false;
  verify(experiment, find_capacity(experiment.resources, arguments.run), arguments.steps,
         [&](const Finding& finding) {
           print(finding);
           has_failed = has_failed || finding.kind == Finding::Kind::failed;
         });
  return has_failed ? exit_failed : 0;
}

}  // namespace tune::cli
