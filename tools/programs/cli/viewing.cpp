// The commands that only read an experiment directory: status, export, report and logs.

#include <fmt/format.h>

#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tools/programs/cli/submitted_job.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/store/disk.hpp"
#include "tune/views/export/export.hpp"
#include "tune/views/report/report.hpp"
#include "tune/views/snapshot.hpp"
#include "tune/views/terminal/status.hpp"

namespace tune::cli {

int status_command(const Arguments& arguments) {
  if (arguments.is_following) return watch_command(arguments);
  const Snapshot snapshot = read_snapshot(ExperimentDir(arguments.run.dir));
  (arguments.json ? write_status_json : write_status_table)(std::cout, snapshot);
  return 0;
}

int export_command(const Arguments& arguments) {
  const ExperimentDir dir(arguments.run.dir);
  if (!arguments.is_following) {
    export_results(std::cout, dir,
                   arguments.format == "jsonl" ? ExportFormat::jsonl : ExportFormat::csv);
  } else if (arguments.format == "csv") {
    throw UsageError(
        "--follow writes jsonl: a CSV's columns are not known until the run has ended.");
  } else {
    await_description(dir);
    SubmittedJob job(dir);
    follow_results(std::cout, dir, [&] { return job.is_in_queue(); });
  }
  return 0;
}

int report_command(const Arguments& arguments) {
  const ExperimentDir dir(arguments.run.dir);
  std::vector dirs{dir};
  for (const std::string& other : arguments.other_dirs) dirs.emplace_back(other);
  if (dirs.size() > 1 && arguments.out.empty())
    throw UsageError("a report of several experiments needs a file, as in --out compared.html.");
  const auto file = arguments.out.empty() ? dir.report() : std::filesystem::absolute(arguments.out);
  replace_file(file, report_page(dirs, installation() / "share/tune/report"));
  std::cout << file.string() << '\n';
  return 0;
}

int logs_command(const Arguments& arguments) {
  const Snapshot snapshot = read_snapshot(ExperimentDir(arguments.run.dir));
  const TrialId trial = trial_of(arguments.trial, snapshot);
  if (std::filesystem::exists(snapshot.dir.log(trial))) {
    local_disk().read(snapshot.dir.log(trial), [](std::string_view piece) { std::cout << piece; });
  } else {
    std::cerr << fmt::format("Trial {} has printed nothing.\n", trial);
  }
  if (std::filesystem::exists(snapshot.dir.error(trial))) {
    std::cerr << fmt::format("Its errors are in {}\n", snapshot.dir.error(trial).string());
  }
  return 0;
}

}  // namespace tune::cli
