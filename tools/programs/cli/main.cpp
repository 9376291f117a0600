#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "tools/programs/cli/commands.hpp"
#include "tune/commands/solo/solo_runner.hpp"
#include "tune/core/text.hpp"

namespace tune::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "tune " TUNE_VERSION);
    app_.require_subcommand(1);
    app_.footer(
        "Exit status: 0 done; 1 a trial or the run failed; 2 bad usage or config; 130 "
        "interrupted.");

    CLI::App* init = add("init", "Write a small working project", init_command);
    init->add_option("DIR", arguments_.run.dir, "The project's folder; by default the current one")
        ->type_name("");
    init->add_option("--language", arguments_.language, "The language of its trainable")
        ->check(CLI::IsMember({"python", "cpp"}))
        ->capture_default_str();

    CLI::App* run =
        add("run", "Run an experiment, or resume it if its directory holds it", run_command);
    takes_config(run);
    takes_destination(run);
    takes_run_options(run);

    CLI::App* resume =
        add("resume", "Go on with an experiment, or extend it with --set", resume_command);
    takes_dir(resume);
    takes_run_options(resume);

    CLI::App* submit =
        add("submit", "Queue a run in Slurm, which requeues and resumes by itself", submit_command);
    takes_config_or_dir(submit);
    takes_destination(submit);
    takes_assignments(submit);
    takes_retry(submit);
    submit->add_option("SBATCH_OPTIONS", arguments_.sbatch_options, "After --, as in -- --nodes=2")
        ->type_name("");

    CLI::App* check =
        add("check", "Validate a config, count its trials and show the first few", check_command);
    takes_config(check);
    takes_changes(check);

    CLI::App* verify =
        add("verify",
            "Test a trainable: worker reuse, restoring, and that each parameter has an effect",
            verify_command);
    takes_config_or_dir(verify);
    takes_changes(verify);
    verify->add_option("--steps", arguments_.steps, "The iterations of each test run")
        ->check(CLI::Range(2, 1'000'000))
        ->type_name("N")
        ->capture_default_str();

    CLI::App* debug =
        add("debug", "Run one trial in the foreground, where breakpoint() works", debug_command);
    takes_config_or_dir(debug);
    debug->add_option("TRIAL", arguments_.trial, "For a directory, the trial's id")->type_name("");
    takes_changes(debug);
    debug
        ->add_option("--under", arguments_.under,
                     R"(A command to run it under, such as "gdb --args")")
        ->type_name("COMMAND");

    CLI::App* status = add("status", "Show every trial", status_command);
    takes_dir(status);
    takes_json(status);
    status->add_flag("--watch", arguments_.is_following, "Show the live view until the run ends")
        ->excludes("--json");

    CLI::App* best =
        add("best", "Show the best result or the Pareto front, with configs and checkpoints",
            best_command);
    takes_dir(best);
    takes_json(best);
    takes_scope(best, "Among all results, or complete trials' last evaluations");
    best->add_option("--metric", arguments_.metric, "Rank by this metric instead of the config's")
        ->needs(best->add_option("--mode", arguments_.mode,
                                 "Whether higher or lower is better for --metric")
                    ->check(CLI::IsMember({"max", "min"})))
        ->type_name("NAME");
    best->get_option("--mode")->needs("--metric");
    best->add_option("--top", arguments_.top, "Show the best result of each of the best K trials")
        ->check(CLI::PositiveNumber)
        ->type_name("K");
    best->add_option("--trial", arguments_.trial, "Take that trial's best result")
        ->excludes("--top")
        ->type_name("ID");
    best->add_option("--iteration", arguments_.iteration,
                     "With several objectives: which of that trial's results on the Pareto front")
        ->needs("--trial")
        ->type_name("N");
    best->add_option("--save", arguments_.out,
                     "Write the result's weights and config to a folder that opens without tune")
        ->excludes("--top")
        ->type_name("OUT");

    CLI::App* results = add("export", "Print every result", export_command);
    takes_dir(results);
    results->add_option("--format", arguments_.format, "By default csv")
        ->check(CLI::IsMember({"csv", "jsonl"}));
    results->add_flag("--follow", arguments_.is_following,
                      "Go on printing jsonl until the run ends");

    CLI::App* report = add("report", "Write a page with plots of the experiment", report_command);
    takes_dir(report);
    report->add_option("DIRS", arguments_.other_dirs, "Further experiments, to compare it with")
        ->type_name("");
    report->add_option("--out", arguments_.out, "For one experiment, by default DIR/report.html")
        ->type_name("FILE");

    CLI::App* logs =
        add("logs", "Print what a trial wrote to its standard output and error", logs_command);
    takes_dir(logs);
    takes_trial(logs);

    add_reruns();
    add("drive", "Run for Python's tune.run", drive_command)->group("");
  }

  int run(int argc, char** argv) {
    if (argc < 2) {
      std::cerr << app_.help();
      return exit_bad_usage;
    }
    if (const std::string word = argv[1]; !word.starts_with('-') && !commands_.contains(word)) {
      auto names = keys_of(commands_);
      std::erase(names, "drive");
      throw UsageError(
          fmt::format("unknown command \"{}\". {}", printable(word), suggestion(word, names)));
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (app_.exit(error) == 0) return 0;
      if (app_.got_subcommand("submit")) std::cerr << "Options for sbatch go after --.\n";
      return exit_bad_usage;
    }
    return commands_.at(app_.get_subcommands().front()->get_name())(arguments_);
  }

 private:
  using Command = int (*)(const Arguments&);

  CLI::App* add(const std::string& name, const std::string& description, Command command) {
    commands_[name] = command;
    return app_.add_subcommand(name, description);
  }

  void add_reruns() {
    CLI::App* confirm =
        add("confirm", "Train the best configs again on fresh seeds", confirm_command);
    takes_dir(confirm);
    confirm
        ->add_option("--top", arguments_.top,
                     "How many configs; by default 5, or as in the last call")
        ->type_name("K");
    confirm
        ->add_option("--trial", arguments_.trials,
                     "Confirm these trials instead of the best, as in 3,7")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->excludes("--top")
        ->type_name("ID");
    confirm
        ->add_option("--seeds", arguments_.seeds,
                     "The most runs of each config; by default 5, or as in the last call")
        ->type_name("N");
    takes_json(confirm);
    takes_run_options(confirm);

    CLI::App* retrain =
        add("retrain", "Train the winner again from scratch, for example on all the data",
            retrain_command);
    takes_dir(retrain);
    retrain->add_option("TRIAL", arguments_.trial, "By default the confirmed winner, or the best")
        ->type_name("");
    retrain
        ->add_option("--iteration", arguments_.iteration,
                     "With several objectives: which of that trial's results on the Pareto front")
        ->type_name("N");
    retrain->add_option("--to", arguments_.out, "The new experiment's directory")
        ->required()
        ->type_name("OUT");
    takes_run_options(retrain);

    CLI::App* replay =
        add("replay", "Train a trial's schedule again, through all its ancestors", replay_command);
    takes_dir(replay);
    takes_trial(replay);
    takes_json(replay);
    takes_scope(replay, "Up to the best of all its results, or to its last");
    takes_changes(replay);
    takes_quiet(replay);
  }

  void takes_config(CLI::App* command) {
    command->add_option("CONFIG", arguments_.config, "The experiment's JSON file")
        ->required()
        ->type_name("");
  }

  void takes_config_or_dir(CLI::App* command) {
    command->add_option("CONFIG", arguments_.config, "The experiment's JSON file, or its directory")
        ->required()
        ->type_name("");
  }

  void takes_dir(CLI::App* command) {
    command->add_option("DIR", arguments_.run.dir, "The experiment's directory")
        ->required()
        ->type_name("");
  }

  void takes_trial(CLI::App* command) {
    command->add_option("TRIAL", arguments_.trial, "The trial's id")->required()->type_name("");
  }

  void takes_json(CLI::App* command) { command->add_flag("--json", arguments_.json, "Print JSON"); }

  void takes_quiet(CLI::App* command) {
    command->add_flag("--quiet", arguments_.run.quiet, "Print no progress");
  }

  void takes_scope(CLI::App* command, const std::string& description) {
    command
        ->add_option_function<std::string>(
            "--scope",
            [this](const std::string& word) {
              arguments_.scope = word == "last" ? Scope::last : Scope::all;
            },
            description + "; by default as the config says")
        ->check(CLI::IsMember({"all", "last"}));
  }

  void takes_destination(CLI::App* command) {
    command
        ->add_option("--dir", arguments_.run.dir, "Where results go; by default tune_results/NAME")
        ->type_name("DIR");
  }

  void takes_retry(CLI::App* command) {
    command->add_flag("--retry-errored", arguments_.run.retry_errored, "Run failed trials again");
  }

  void takes_assignments(CLI::App* command) {
    command
        ->add_option("--set", arguments_.assignments,
                     "Change the config, as in --set stop.training_iteration=50; may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  void takes_changes(CLI::App* command) {
    takes_assignments(command);
    command
        ->add_option("--cpus", arguments_.run.cpus, "The CPUs to use, in place of those detected")
        ->type_name("N");
    command
        ->add_option_function<std::string>(
            "--gpus", [this](const std::string& ids) { arguments_.run.gpus = split(ids, ','); },
            "The ids of the GPUs to use, in place of those detected")
        ->type_name("ID,...");
  }

  void takes_run_options(CLI::App* command) {
    takes_changes(command);
    takes_retry(command);
    takes_quiet(command);
  }

  CLI::App app_{"Tunes hyperparameters on a pool of reused processes.", "tune"};
  Arguments arguments_;
  std::map<std::string, Command> commands_;
};

}  // namespace
}  // namespace tune::cli

int main(int argc, char** argv) {
  try {
    const int status = tune::cli::CommandLine().run(argc, argv);
    if (!std::cout.flush() && status == 0) throw tune::Error("cannot write to standard output.");
    return status;
  } catch (const std::exception& error) {
    std::cerr << "tune: " << tune::printable_lines(error.what()) << '\n';
    if (dynamic_cast<const tune::Interrupted*>(&error) != nullptr)
      return tune::cli::exit_interrupted;
    const bool is_usage = dynamic_cast<const tune::UsageError*>(&error) != nullptr;
    return is_usage ? tune::cli::exit_bad_usage : tune::cli::exit_failed;
  }
}
