#include "tools/programs/cli/submitted_job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <ranges>
#include <regex>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/local/finished_command.hpp"
#include "tune/execution/local/program.hpp"

namespace tune::cli {
namespace {

bool has_squeue() {
  try {
    find_program("squeue", ".");
    return true;
  } catch (const UsageError&) {
    return false;
  }
}

}  // namespace

std::string SubmittedJob::id() const {
  std::string id;
  std::ifstream(id_file()) >> id;
  return id;
}

// A site's wrapper may print lines of its own before and after sbatch's, with numbers in them.
bool SubmittedJob::remember(const std::string& answer) const {
  const std::vector<std::string> lines = split(answer, '\n');
  // The second is what --parsable prints.
  for (const char* form :
       {R"(Submitted batch job (\d+)(?: on cluster ([\w.-]+))?)", R"(^(\d+)(?:;([\w.-]+))?\s*$)"}) {
    const std::regex pattern(form);
    for (const std::string& line : lines | std::views::reverse) {
      if (std::smatch match; std::regex_search(line, match, pattern)) {
        write_file(id_file(), match.format(match[2].matched ? "$1 $2\n" : "$1\n"));
        return true;
      }
    }
  }
  return false;
}

void SubmittedJob::refuse_if_queued() const {
  try {
    if (!ask_squeue()) return;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format(
        "cannot tell whether job {} is still queued: {}\nTry again. If that job has ended, you can "
        "also delete {}.",
        id(), error.what(), id_file().string()));
  }
  throw UsageError(
      fmt::format("{} already has job {} in Slurm. Cancel that, or choose another --dir.",
                  root_.string(), id()));
}

bool SubmittedJob::is_in_queue() {
  using Clock = std::chrono::steady_clock;
  if (seen_at_ && Clock::now() - *seen_at_ < std::chrono::seconds(3)) return true;
  try {
    if (!ask_squeue()) return false;
  } catch (const UsageError& error) {
    if (!std::exchange(has_told_of_silence_, true))
      std::cerr << fmt::format("tune: still waiting for job {}, though {}\n", id(), error.what());
  }
  seen_at_ = Clock::now();
  return true;
}

bool SubmittedJob::ask_squeue() const {
  std::string job;
  std::string cluster;
  std::ifstream(id_file()) >> job >> cluster;
  if (job.empty() || !has_squeue()) return false;
  // A user's own filters for squeue would hide the job, or show one that has ended.
  std::vector<std::string> squeue{"env"};
  for (const char* filter : {"ACCOUNT", "LICENSES", "NAMES", "PARTITION", "QOS", "STATES", "USERS"})
    squeue.push_back(std::string("--unset=SQUEUE_") + filter);
  squeue.insert(squeue.end(), {"squeue", "--noheader", "--format=%i", "--jobs=" + job});
  if (!cluster.empty()) squeue.push_back("--clusters=" + cluster);

  const FinishedCommand answer = run_to_end(*LocalHost::create(), squeue);
  // squeue exits 1 both for a job that Slurm has forgotten and when Slurm does not answer.
  if (answer.failure.find("Invalid job id") != std::string::npos) return false;
  if (!answer.failure.empty()) throw UsageError("squeue" + answer.failure.substr(sizeof "env" - 1));
  // A heterogeneous job is listed as "7+0", and an array as "7_1".
  return std::ranges::any_of(split(answer.output, '\n'), [&](const std::string& line) {
    const std::size_t start = std::min(line.find_first_not_of(' '), line.size());
    return line.substr(start, line.find_first_of(" +_", start) - start) == job;
  });
}

}  // namespace tune::cli
