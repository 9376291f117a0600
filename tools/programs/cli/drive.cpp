// `tune drive`: how Python's `tune.run`, `confirm` and `retrain` start a run. It is private to the
// two.
//
// The request comes as JSON on standard input, and progress goes to standard error. At the end,
// standard output gets {"refusal": TEXT} if the run could not begin, and otherwise
// {"failure": TEXT}, which is empty if all went well. Meanwhile, the request's "pipes" carry a
// DriverLink.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

#include "tools/programs/cli/closing.hpp"
#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/rerun/confirm.hpp"
#include "tune/commands/rerun/retrain.hpp"
#include "tune/commands/run/driver.hpp"
#include "tune/config/config_text.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"

namespace tune::cli {
namespace {

// Ctrl-C must arrive once, and the driver passes it on, so this process leaves the driver's group.
void attach_to(pid_t driver) {
  ::setpgid(0, 0);
  std::signal(SIGTTOU, SIG_IGN);
  ::prctl(PR_SET_PDEATHSIG, SIGUSR1);
  if (::getppid() != driver) throw Error("the driver is gone.");
}

RunResult run_again(const Json& request, const RunOptions& options, const Viewer& viewer) {
  const auto edit = [&](Spec& spec) {
    for (const Json& change : request.at("changes"))
      spec.set(change.at("keys").get<std::vector<std::string>>(), change.at("value"));
  };
  const RerunRequest rerun{.options = options,
                           .registry = registry_for(ExperimentDir(options.dir)),
                           .edit = edit,
                           .viewer = viewer};
  const auto number = [&](const char* key) {
    const Json& value = request.at(key);
    return value.is_null() ? std::nullopt : std::optional(value.get<std::int64_t>());
  };
  if (request.at("command") == "confirm") {
    Contest contest{.top = number("top"), .seeds = number("seeds")};
    for (const Json& each : request.at("trials"))
      contest.trials.push_back({each.get<std::int64_t>()});
    return confirm(rerun, std::move(contest));
  }
  const auto trial = number("trial");
  RunResult result = retrain(rerun, trial ? std::optional(TrialId{*trial}) : std::nullopt,
                             number("iteration"), request.at("to").get<std::string>());
  std::cerr << describe_retraining(result);
  return result;
}

// No worker is to have it.
Descriptor inherited(int number) {
  Descriptor descriptor(number, "the driver's pipe");
  descriptor.check(::fcntl(number, F_SETFD, FD_CLOEXEC), "take");
  return descriptor;
}

RunResult run_search(const Json& request, const RunOptions& options, const Viewer& viewer) {
  std::optional<DriverPipes> pipes;
  if (const Json& numbers = request.at("pipes"); !numbers.is_null())
    pipes = {.to_driver = inherited(numbers.at(0)), .from_driver = inherited(numbers.at(1))};
  const Driver driver{.viewer = viewer,
                      .pickled = request.at("pickled").get<std::string>(),
                      .edited_code = request.at("edited_code"),
                      .pipes = pipes ? &*pipes : nullptr};
  const Spec spec(request.at("config"), ".", request.at("origin"));
  return run_with_driver(driver, spec, built_in_registry(), options);
}

Outcome drive(const Json& request) {
  const pid_t parent = request.at("pid");
  attach_to(parent);
  RunOptions options{.dir = request.at("dir").get<std::string>(),
                     .retry_errored = request.at("retry_errored"),
                     .quiet = request.at("quiet")};
  if (const Json& cpus = request.at("cpus"); !cpus.is_null()) options.cpus = cpus.get<double>();
  if (const Json& gpus = request.at("gpus"); !gpus.is_null())
    options.gpus = gpus.get<std::vector<std::string>>();
  const Viewer viewer{.job = ::getpgid(parent), .is_notebook = request.at("is_notebook")};
  const RunResult result =
      (request.contains("command") ? run_again : run_search)(request, options, viewer);
  const bool shows_winner = !options.quiet && request.value("shows_winner", true);
  print_closing_summary(result, options.quiet, shows_winner ? &std::cerr : nullptr);
  return result.outcome;
}

}  // namespace

int drive_command(const Arguments& /*arguments*/) {
  Json answer;
  try {
    const Outcome outcome = drive(parse_config_text(read_file("/dev/stdin", max_config_bytes)));
    answer["failure"] = outcome.ending == Ending::interrupted
                            ? "the run was stopped from outside, and can be resumed."
                            : outcome.error;
  } catch (const JsonError& error) {
    answer["refusal"] = fmt::format("the config: {}", error.what());
  } catch (const std::exception& error) {
    answer["refusal"] = error.what();
  }
  ::close(STDERR_FILENO);  // the driver reads that to its end first
  std::cout << to_text(answer);
  return 0;
}

}  // namespace tune::cli
