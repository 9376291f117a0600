#include "tune/views/tensorboard/event_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "tune/store/disk.hpp"
#include "tune/views/tensorboard/records.hpp"

namespace tune::tensorboard {
namespace {

constexpr std::string_view file_prefix = "events.out.tfevents.";
constexpr std::string_view file_suffix = ".tune";

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace

// One update of a trial's event file. Afterwards the file ends at `step`, with `result` if there is
// one.
struct EventFiles::Change {
  TrialId trial;
  std::int64_t step = 0;
  double wall_time = 0;
  std::shared_ptr<const Result> result;
  /// Set if the file may need to be created.
  std::optional<Config> config;
  /// It is known to have no file yet.
  bool is_new = false;
  /// Only closes the file of a trial that has ended.
  bool is_end = false;
};

class EventFiles::Writer {
 public:
  explicit Writer(ExperimentDir dir) : dir_(std::move(dir)) {}

  // How many facts the files hold. A missing or torn mark reads too low, which only rewrites the
  // files.
  [[nodiscard]] std::int64_t read_mark() const {
    std::int64_t facts = 0;
    std::ifstream(dir_.events_mark()) >> facts;
    return facts;
  }

  void write(const std::vector<Change>& changes, std::int64_t facts) {
    for (const Change& change : changes) apply(change);
    for (const TrialId trial : std::exchange(touched_, {})) {
      if (const auto found = files_.find(trial); found != files_.end()) flush(found->second);
    }
    local_disk().write(dir_.events_mark(), fmt::format("{}\n", facts));
  }

 private:
  struct File {
    std::filesystem::path path;
    std::int64_t step = -1;
    std::string unwritten;
  };

  void apply(const Change& change) {
    File& file = files_[change.trial];
    if (change.is_end) {
      flush(file);
      files_.erase(change.trial);
      return;
    }
    const std::int64_t before = change.step - (change.result ? 1 : 0);
    if (file.step != before) {
      flush(file);
      file = reopen(change, before);
    }
    if (change.result) file.unwritten += result_record(*change.result, change.wall_time);
    file.step = change.step;
    touched_.push_back(change.trial);
  }

  // A running TensorBoard never seeks back, and gets stuck if its file is removed. So to drop
  // records, write the rest to a file with a later name, and empty the old one.
  [[nodiscard]] File reopen(const Change& change, std::int64_t last_step) const {
    Disk& disk = local_disk();
    const std::filesystem::path folder = dir_.trial(change.trial);
    std::vector<Disk::Entry> files;
    if (!change.is_new) files = disk.list(folder);
    std::erase_if(files, [](const Disk::Entry& entry) {
      return !entry.name.starts_with(file_prefix) || !entry.name.ends_with(file_suffix);
    });
    // A kill in the middle of this leaves two, of which the first is the whole one.
    const auto whole = std::ranges::find_if(files, &Disk::Entry::bytes);
    const std::string old = whole != files.end() ? disk.read_all(folder / whole->name) : "";
    std::string kept(last_step > 0 ? records_up_to(old, last_step) : "");
    if (!old.empty() && kept == old && whole + 1 == files.end())
      return {.path = folder / whole->name};
    if (kept.empty()) kept = opening_records(change.config.value_or(Config()), change.wall_time);

    const auto serial =
        files.empty() ? 0 : std::strtoll(&files.back().name[file_prefix.size()], nullptr, 10) + 1;
    File file{.path = folder / fmt::format("{}{:06}{}", file_prefix, serial, file_suffix),
              .unwritten = std::move(kept)};
    for (const Disk::Entry& entry : std::span(whole, files.end())) {
      flush(file);
      disk.write(folder / entry.name, "");
    }
    return file;
  }

  static void flush(File& file) {
    if (!file.unwritten.empty())
      local_disk().open(file.path)->append(std::exchange(file.unwritten, {}));
  }

  ExperimentDir dir_;
  std::map<TrialId, File> files_;
  std::vector<TrialId> touched_;
};

EventFiles::EventFiles(ExperimentDir dir, std::function<void(const std::string&)> on_failure)
    : writer_(std::make_unique<Writer>(std::move(dir))),
      on_failure_(std::move(on_failure)),
      held_(writer_->read_mark()) {}

EventFiles::~EventFiles() = default;

void EventFiles::begin() {
  has_begun_ = true;
  is_first_run_ = observed_ == 0 && held_ == 0;
  // A power cut may have left the journal behind the files.
  if (held_ != observed_ && !has_failed_) start_writing();
}

void EventFiles::tick() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  await_writing();
  if (!changes_.empty()) start_writing();
}

void EventFiles::finish() {
  await_writing();
  tick();
  await_writing();
}

void EventFiles::on_trial_started(const TrialStarted& fact, const ExperimentState& state) {
  add(state.trial(fact.trial), nullptr);
}

void EventFiles::on_result_reported(const ResultReported& fact, const ExperimentState& state) {
  const TrialState& trial = state.trial(fact.trial);
  add(trial, trial.progress.last);
}

// A step that is reported again cuts the file by itself, since TensorBoard needs rising steps.
void EventFiles::on_results_superseded(const ResultsSuperseded& range,
                                       const ExperimentState& state) {
  const TrialState& trial = state.trial(range.trial);
  if (range.first > trial.result_count()) add(trial, nullptr);
}

void EventFiles::on_trial_ended(const TrialEnded& fact, const ExperimentState& /*state*/) {
  if (!has_failed_ && (has_begun_ || observed_ > held_))
    changes_.push_back({.trial = fact.trial, .is_end = true});
}

void EventFiles::add(const TrialState& trial, std::shared_ptr<const Result> result) {
  if ((++observed_ <= held_ && !has_begun_) || has_failed_) return;
  const std::int64_t step = result ? result->iteration : trial.result_count();
  Change& change = changes_.emplace_back(Change{
      .trial = trial.id, .step = step, .wall_time = wall_time(), .result = std::move(result)});
  change.is_new = is_first_run_ && trial.attempts == 1;
  if (!change.result || !has_begun_ || trial.attempts > 1)
    change.config = trial.config_under(nullptr);
  // No ticks come while the journal is replayed, so write in batches to bound the memory.
  constexpr std::size_t most_replayed = 5000;
  if (!has_begun_ && changes_.size() >= most_replayed) finish();
}

void EventFiles::start_writing() {
  writing_ = std::async(std::launch::async,
                        [writer = writer_.get(), facts = observed_,
                         changes = std::exchange(changes_, {})] { writer->write(changes, facts); });
}

void EventFiles::await_writing() {
  try {
    if (writing_.valid()) writing_.get();
  } catch (const Error& error) {
    has_failed_ = true;
    changes_.clear();
    on_failure_(error.what());
  }
}

}  // namespace tune::tensorboard
