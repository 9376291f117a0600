// The worker for {"script": […]}: it runs the script for each trial, and reports what that prints.
// tune starts it with one argument, a ScriptSpec.

#include <csignal>
#include <cstdio>

#include "tools/programs/script_worker/script_trial.hpp"
#include "tune/worker.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw tune::Error("this runs scripts for tune, which starts it.");
  const auto script = tune::ScriptSpec::from_argument(argv[1]);
  // Ctrl-C is the script's, or its debugger's. Unlike SIG_IGN, a handler is not inherited.
  if (script.is_foreground) std::signal(SIGINT, [](int) {});
  return tune::serve(
      argc, argv,
      {{"script", [&](tune::Trial& trial) { tune::ScriptTrial(script, trial).run(); }}});
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
