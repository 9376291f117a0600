#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/commands/run/run.hpp"

// The subcommands of `tune`. Each returns the exit status, or throws.

namespace tune::cli {

inline constexpr int exit_failed = 1;
inline constexpr int exit_bad_usage = 2;
inline constexpr int exit_interrupted = 130;

/// What the command line said. Each command reads its own part.
struct Arguments {
  std::string config;
  std::vector<std::string> assignments;
  RunOptions run;
  bool json = false;
  /// Nothing for the experiment's own.
  std::optional<Scope> scope;
  std::string metric;
  std::string mode;
  std::string format;
  std::string out;
  bool is_following = false;
  std::string language = "python";
  std::vector<std::string> sbatch_options;
  std::string trial;
  std::vector<std::string> trials;
  std::optional<std::int64_t> iteration;
  std::int64_t steps = 6;
  std::string under;
  std::optional<std::int64_t> top;
  std::optional<std::int64_t> seeds;
  /// The experiments that `report` sets beside the first.
  std::vector<std::string> other_dirs;
};

int run_command(const Arguments& arguments);
int resume_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int drive_command(const Arguments& arguments);

int init_command(const Arguments& arguments);
int submit_command(const Arguments& arguments);

int verify_command(const Arguments& arguments);
int debug_command(const Arguments& arguments);

int confirm_command(const Arguments& arguments);
int retrain_command(const Arguments& arguments);
int replay_command(const Arguments& arguments);

int status_command(const Arguments& arguments);
int best_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int watch_command(const Arguments& arguments);
int logs_command(const Arguments& arguments);

}  // namespace tune::cli
