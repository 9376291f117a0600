#include "tools/programs/cli/operands.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <charconv>
#include <chrono>
#include <thread>

#include "tune/commands/run/preflight.hpp"
#include "tune/core/text.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"
#include "tune/store/description.hpp"

namespace tune::cli {
namespace {

namespace fs = std::filesystem;

Spec with_assignments(Spec spec, const Arguments& arguments) {
  for (const std::string& assignment : arguments.assignments) spec.set(assignment);
  return spec;
}

}  // namespace

fs::path installation() { return this_program().parent_path().parent_path(); }

fs::path this_command() {
  const fs::path given = program_invocation_name;
  return given.is_absolute() ? given : this_program();
}

void await_description(const ExperimentDir& dir) {
  std::error_code ignored;
  for (int tries = 0; tries < 20 && !fs::exists(dir.description(), ignored); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

Registry built_in_registry() {
  Registry registry;
  add_searchers(registry);
  add_schedulers(registry);
  registry.use_installation(installation());
  return registry;
}

Registry registry_for(const ExperimentDir& dir) {
  Registry registry = built_in_registry();
  const Description description = read_description(local_disk(), dir);
  const Json name = value_at(description.config, "/trainable");
  if (const auto& command = description.served_by; command && name.is_string())
    registry.trainables[name] = {command->front(), {command->begin() + 1, command->end()}};
  return registry;
}

Spec spec_from_config(const Arguments& arguments) {
  if (std::error_code gone; fs::exists(ExperimentDir(arguments.config).description(), gone)) {
    throw UsageError(
        fmt::format("{} is an experiment directory, not a config. `tune resume` goes on with it.",
                    printable(arguments.config, 1000)));
  }
  return with_assignments(Spec::from_file(arguments.config), arguments);
}

Spec spec_from_dir(const Arguments& arguments) {
  return with_assignments(stored_spec(ExperimentDir(arguments.run.dir)), arguments);
}

TrialId trial_of(const std::string& text, const Snapshot& snapshot) {
  // Read by hand, since 00012, as the folder is named, must not be taken for octal.
  TrialId trial{-1};
  const char* end = std::from_chars(text.data(), text.data() + text.size(), trial.value).ptr;
  const std::int64_t count = std::ssize(snapshot.state.trials());
  if (end != text.data() + text.size() || trial.value < 0 || trial.value >= count) {
    throw UsageError(fmt::format("there is no trial \"{}\". {}", printable(text),
                                 count == 0 ? "None has been created yet."
                                            : fmt::format("The ids are 0 to {}.", count - 1)));
  }
  return trial;
}

}  // namespace tune::cli
