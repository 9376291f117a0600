#include "tune/views/export/export.hpp"

#include <fmt/format.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/core/lineage.hpp"
#include "tune/views/history.hpp"
#include "tune/views/snapshot.hpp"

namespace tune {
namespace {

// The metrics are held as text, which takes a fraction of the memory.
struct Row {
  Row(const Result& result, const ExperimentState& /*state*/)
      : time_total_s(result.time_total_s), metrics(to_text(result.metrics)) {}

  double time_total_s;
  std::string metrics;
};

void write_line(std::ostream& out, TrialId trial, std::int64_t iteration, const Row& row,
                const std::string& config) {
  out << fmt::format(
             R"({{"trial":{},"training_iteration":{},"time_total_s":{},"config":{},"metrics":{}}})",
             trial, iteration, row.time_total_s, config, row.metrics)
      << '\n';
}

// For --follow. Trackers such as W&B need rising steps, so a repeated iteration is not written
// again.
class Feed final : public Observer {
 public:
  Feed(std::ostream& out, const ExperimentState& state) : out_(&out) {
    for (const TrialState& trial : state.trials()) written_[trial.id] = trial.result_count();
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    std::int64_t& written = written_[fact.trial];
    if (fact.result.iteration <= written) return;
    written = fact.result.iteration;
    write_line(*out_, fact.trial, written, Row(fact.result, state),
               to_text(state.trial(fact.trial).config.json()));
  }

 private:
  std::ostream* out_;
  std::map<TrialId, std::int64_t> written_;
};

// Calls `write` with each result of `trial`, and with the config in force as `spell` gives it.
void for_each_row(const TrialState& trial, const History<Row>& history, const auto& spell,
                  const auto& write) {
  const auto& rows = history.rows_of(trial.id);
  for (const Stretch& stretch : own_stretches(trial)) {
    const std::string config = spell(stretch.config->json());
    for (std::int64_t done = stretch.from; done < stretch.to; ++done) {
      write(done + 1, rows[static_cast<std::size_t>(done)], config);
    }
  }
}

void write_jsonl(std::ostream& out, const ExperimentState& state, const History<Row>& history) {
  for (const TrialState& trial : state.trials()) {
    for_each_row(
        trial, history, [](const Json& config) { return to_text(config); },
        [&](std::int64_t iteration, const Row& row, const std::string& config) {
          write_line(out, trial.id, iteration, row, config);
        });
  }
}

std::string csv_cell(const Json* value) {
  if (value == nullptr || value->is_null()) return "";
  std::string text = value->is_string() ? value->get<std::string>() : to_text(*value);
  // A spreadsheet would run such a text as a formula.
  if (!as_number(*value) && text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string csv_cells(const Json& object, const std::set<std::string>& paths) {
  std::string cells;
  const auto values = leaves(object);
  for (const std::string& path : paths) {
    const auto found = values.find(path);
    cells += ',' + csv_cell(found != values.end() ? found->second : nullptr);
  }
  return cells;
}

// As in Ray Tune, a parameter's column is "config/…" and a metric's is its bare name.
std::string csv_header(const std::set<std::string>& parameters,
                       const std::set<std::string>& metrics) {
  std::string header = "trial,training_iteration,time_total_s";
  std::set<std::string> taken{"trial", "training_iteration", "time_total_s"};
  const auto add = [&](std::string name) {
    while (!taken.insert(name).second) name.insert(0, "metrics/");
    const Json cell = name;
    header += ',' + csv_cell(&cell);
  };
  for (const std::string& path : parameters) add("config/" + path);
  for (const std::string& path : metrics) add(path);
  return header;
}

void write_csv(std::ostream& out, const ExperimentState& state, const History<Row>& history) {
  std::set<std::string> parameters;
  std::set<std::string> metrics;
  const auto add_paths = [](std::set<std::string>& paths, const Json& object) {
    for (const auto& leaf : leaves(object)) paths.insert(leaf.first);
  };
  for (const TrialState& trial : state.trials()) {
    for (const Stretch& stretch : own_stretches(trial))
      add_paths(parameters, stretch.config->json());
    for (const Row& row : history.rows_of(trial.id)) {
      add_paths(metrics, parse_json(row.metrics));
    }
  }
  out << csv_header(parameters, metrics) << '\n';
  for (const TrialState& trial : state.trials()) {
    for_each_row(
        trial, history, [&](const Json& config) { return csv_cells(config, parameters); },
        [&](std::int64_t iteration, const Row& row, const std::string& config) {
          out << fmt::format("{},{},{}{}{}\n", trial.id, iteration, row.time_total_s, config,
                             csv_cells(parse_json(row.metrics), metrics));
        });
  }
}

}  // namespace

void export_results(std::ostream& out, const ExperimentDir& dir, ExportFormat format) {
  History<Row> history;
  const Snapshot snapshot = read_snapshot(dir, &history);
  (format == ExportFormat::csv ? write_csv : write_jsonl)(out, snapshot.state, history);
}

void follow_results(std::ostream& out, const ExperimentDir& dir,
                    const std::function<bool()>& is_expected) {
  std::optional<History<Row>> history(std::in_place);
  Snapshot snapshot = read_snapshot(dir, &*history);
  write_jsonl(out, snapshot.state, *history);
  history.reset();
  Feed feed(out, snapshot.state);
  while (out.flush() && (snapshot.is_live || is_expected())) snapshot.await_more(feed);
  // A short job may have come and gone between two looks.
  snapshot.await_more(feed);
}

}  // namespace tune
