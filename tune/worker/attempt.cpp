#include "tune/worker/attempt.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>
#include <set>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/worker/deferred_term.hpp"
#include "tune/worker/runtime.hpp"

namespace tune::worker {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// The trainables that a LateChangeWatch has checked in this process. Each is checked once, since
// that costs a few saves.
std::set<std::string>& watched_trainables() {
  static std::set<std::string> names;
  return names;
}

std::ptrdiff_t count_entries(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

// Any name becomes one plain folder name, and no two the same.
fs::path folder_for(const fs::path& checkpoint, const std::string& name) {
  std::string folder;
  for (const char letter : name) {
    const bool is_plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                          (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
    folder += is_plain ? std::string(1, letter)
                       : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return folder.empty() ? checkpoint : checkpoint / folder;
}

}  // namespace

protocol::Finished describe(const std::exception_ptr& thrown) {
  constexpr std::size_t longest = 65536;
  protocol::Finished finished;
  try {
    std::rethrow_exception(thrown);
  } catch (const std::bad_alloc&) {
    finished.error = "the worker ran out of host memory (std::bad_alloc)";
    finished.needs_restart = true;
  } catch (const std::exception& error) {
    finished.error = std::string_view(error.what()).substr(0, longest);
    finished.stops_run = dynamic_cast<const StopsRun*>(&error) != nullptr;
  } catch (...) {
    const char* mangled = abi::__cxa_current_exception_type()->name();
    const std::unique_ptr<char, decltype(&std::free)> type(
        abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
    finished.error =
        fmt::format("the trainable threw a value of type {}", type ? type.get() : mangled);
  }
  return finished;
}

Attempt::Attempt(Channel& channel, Cache& cache, protocol::AttemptId id, protocol::Start start)
    : channel_(&channel),
      cache_(&cache),
      id_(id),
      start_(std::move(start)),
      iteration_(start_.iteration),
      latest_proceed_{.is_at_limit = start_.is_at_limit, .until = start_.until} {}

bool Attempt::run(const TrainFunction& train) {
  const DeferredTerm deferred_term;
  protocol::Finished finished;
  try {
    prepare();
    Trial trial(shared_from_this());
    train(trial);
    finished = finished_message_;
    if (stage_ == Stage::halted) finished.needs_restart = true;
    finished.summary = summary_;
  } catch (const Halted&) {
    finished = finished_message_;
    finished.needs_restart = false;
  } catch (...) {
    finished = describe(std::current_exception());
  }
  if (DeferredTerm::is_pending()) finished.needs_restart = true;
  const bool needs_restart = finished.needs_restart;
  finish(std::move(finished), true);
  return !needs_restart;
}

void Attempt::prepare() {
  current_generator_load().emplace();
  all_runtimes().prepare(start_.device);
  loop_.emplace(start_);
  has_brought_ =
      find_path(loop().saved(), "brought") != nullptr && start_.reason != StartReason::restored;
  seed_generators();
}

void Attempt::seed_generators() const {
  all_runtimes().seed(static_cast<std::uint64_t>(seed() + start_.rank.value_or(0)));
}

std::int64_t Attempt::read_iteration(const std::source_location& place) {
  const bool is_watched = loop().is_watching() || (watch_ && !watch_->is_done());
  if (!is_watched || (savers_.empty() && !has_read_checkpoint_) || is_in_callback_ ||
      stage_ != Stage::training || std::uncaught_exceptions() > 0)
    return iteration_;
  const std::string site = fmt::format("{}:{}:{}", place.file_name(), place.line(), place.column());
  loop().on_read(site);
  if (!loop().is_undecided() && !release_save()) halt();
  if (watch_ && !watch_->is_done()) {
    untimed([&] { failure_ = watch_->on_read(site); });
    if (failure_) halt();
    if (watch_->is_done()) watched_trainables().insert(start_.trainable);
  }
  return iteration_;
}

void Attempt::check_can_report() {
  if (stage_ == Stage::over) throw Error("report() was called on a trial that is over.");
  if (stage_ == Stage::halted) {
    // The trainable caught our Halted exception, and would catch another. So finish here and exit.
    protocol::Finished finished;
    finished.needs_restart = true;
    finish(std::move(finished), false);
    std::_Exit(0);
  }
  if (stage_ == Stage::untracked) {
    throw Error(
        "report() was called after the guard from track() was destroyed. Keep the guard in a "
        "variable until the training loop has ended.");
  }
  // Rank 0 may load for all, and pass the state on.
  const bool has_own_state = start_.rank.value_or(0) == 0 || has_brought_;
  if (start_.checkpoint && has_own_state && savers_.empty() && !has_read_checkpoint_) {
    throw Error(fmt::format(
        "the trial is to start from {}, but the trainable reported without restoring it. Call "
        "track() first, or load trial.checkpoint().",
        *start_.checkpoint));
  }
}

void Attempt::report(protocol::Report report, std::optional<OwnCheckpoint> checkpoint) {
  if (stage_ == Stage::halted && std::uncaught_exceptions() > 0) return;
  post(std::move(report), std::move(checkpoint));
  if (!await_proceed()) halt();
  iteration_began_ = Clock::now();
  is_time_adjusted_ = false;
  if (watch_ && !watch_->is_done()) {
    untimed([this] { watch_->on_report(); });
    if (watch_->is_done()) watched_trainables().insert(start_.trainable);
  }
  DeferredTerm::deliver_if_overdue();
}

void Attempt::post(protocol::Report report, std::optional<OwnCheckpoint> checkpoint) {
  check_can_report();
  loop().on_report();
  if (!release_save()) halt();
  brought_.reset();
  if (checkpoint) bring(std::move(*checkpoint));
  if (brings_checkpoints()) report.has_checkpoint = brought_.has_value();
  if (is_endless_ && !std::exchange(has_sent_endless_, true)) report.endless = true;
  if (is_time_adjusted_ && !report.seconds)
    report.seconds = std::chrono::duration<double>(Clock::now() - iteration_began_).count();
  const std::string line = protocol::encode(id_, report);
  if (line.size() > protocol::max_metrics_bytes) {
    throw Error(fmt::format(
        "the result takes {} bytes, and the limit is 1 MiB. Write large data to trial.dir().",
        line.size()));
  }
  channel_->send(line);
  ++iteration_;
}

void Attempt::answer(const protocol::Save& order) {
  if (!try_to_save(order.dir)) throw Error(failure_.value());
  send(protocol::Saved{});
}

void Attempt::bring(OwnCheckpoint checkpoint) {
  check_brought(checkpoint.path, start_.dir);
  if (has_read_checkpoint_ && !brings_checkpoints() && iteration_ > 0) {
    throw Error(
        "this trial tracks state, so its earlier results may have been saved without a checkpoint "
        "of its own. Pass one to the first report() too, or save those files in a track() "
        "callback.");
  }
  // A group's ranks may share a folder.
  if (start_.rank.value_or(0) == 0 && !claims_.add(checkpoint.path, start_.dir)) {
    throw StopsRun(fmt::format(
        "two running trials save to {}, so one's checkpoint may hold the other's weights. Save "
        "under trial.dir(), and begin anew in another directory.",
        checkpoint.path.string()));
  }
  has_brought_ = true;
  brought_ = std::move(checkpoint);
}

std::optional<fs::path> Attempt::read_checkpoint() {
  if (!std::exchange(has_read_checkpoint_, true) && savers_.empty() && !has_reported()) {
    // In a group, only some of the ranks may read it.
    if (is_alone() && stage_ == Stage::training) send(protocol::Tracking{});
    loop().on_checkpoint_read();
  }
  if (!start_.checkpoint) return std::nullopt;
  fs::path folder = *start_.checkpoint;
  const auto file_in = [&](const Json& saved) {
    const Json* file = find_path(saved, "brought/file");
    return file != nullptr ? folder / file->get<std::string>() : folder;
  };
  if (find_path(loop().saved(), "brought") != nullptr ||
      !folder.filename().string().starts_with(".rank_"))
    return file_in(loop().saved());
  // A rank that brought nothing, as under `if (rank == 0)`, gets rank 0's.
  folder = folder.parent_path();
  return file_in(read_generators(folder));
}

Json Attempt::brought_notes() const {
  const Json* notes = find_path(loop_.value().saved(), "brought/notes");
  return notes != nullptr ? *notes : Json();
}

void Attempt::close_with(OwnCheckpoint checkpoint) {
  if (!release_save()) halt();
  bring(std::move(checkpoint));
  stage_ = Stage::untracked;
  send(protocol::Closing{});
  await_proceed();
}

void Attempt::take_returned(const Metrics& metrics) {
  if (iteration_ == 0) {
    report({.metrics = metrics.json()});
  } else if (to_text(metrics.json()).size() > protocol::max_metrics_bytes) {
    throw Error("the returned metrics take more than the limit of 1 MiB.");
  } else {
    summary_ = metrics.json();
  }
}

void Attempt::track(const std::string& name, StateCallback save, const StateCallback& load,
                    std::function<Json()> generators) {
  if (stage_ != Stage::training || has_reported()) {
    throw Error("track() must be called before the first report(), or nothing could restore it.");
  }
  if (savers_.contains(name)) throw Error(fmt::format("\"{}\" is tracked twice.", name));
  if (start_.checkpoint) {
    const fs::path folder = saved_folder(name);
    if (!fs::is_directory(folder)) {
      throw Error(fmt::format("{} holds no state named \"{}\".", *start_.checkpoint, name));
    }
    current_generator_load() = loop().generator_load(generators != nullptr);
    is_in_callback_ = true;
    load(folder);
    is_in_callback_ = false;
    current_generator_load().emplace();
  }
  if (savers_.empty()) send(protocol::Tracking{});
  savers_.emplace(name, std::move(save));
  loop().on_track(std::move(generators));

  if (!start_.checkpoint || is_endless_ || watched_trainables().contains(start_.trainable)) return;
  watch_.emplace(fs::path(start_.dir) / fmt::format(".saving_check_{}", start_.rank.value_or(0)),
                 [this](const fs::path& dir) { call_savers(dir); });
  untimed([this] { watch_->on_track(); });
}

// A rank that saved nothing, as under `if (rank == 0)`, loads rank 0's.
fs::path Attempt::saved_folder(const std::string& name) const {
  const fs::path checkpoint = start_.checkpoint.value();
  const Json* names = find_path(loop_.value().saved(), "unsaved");
  const bool is_unsaved =
      start_.rank > 0 && names != nullptr && std::ranges::count(*names, Json(name)) > 0;
  return folder_for(is_unsaved ? checkpoint.parent_path() : checkpoint, name);
}

void Attempt::untimed(const std::function<void()>& work) {
  const auto counted = Clock::now() - iteration_began_;
  work();
  iteration_began_ = Clock::now() - counted;
  is_time_adjusted_ = true;
}

void Attempt::untrack() noexcept {
  if (stage_ != Stage::training) return;
  stage_ = Stage::untracked;
  try {
    const bool has_news = has_reported() || (returns_metrics_ && iteration_ > 0 && is_alone());
    if (!release_save() || std::uncaught_exceptions() > 0 || !has_news) return;
    // Its own files are no longer at hand, so nothing can be saved.
    send(protocol::Closing{.has_summary = returns_metrics_ && !has_brought_,
                           .is_past_result = has_brought_});
    await_proceed();
  } catch (...) {
    failure_ =
        "saving a checkpoint failed: " + describe(std::current_exception()).error.value_or("");
  }
}

void Attempt::send(const protocol::Message& message) {
  channel_->send(protocol::encode(id_, message));
}

bool Attempt::await_proceed() {
  while (true) {
    const auto order = channel_->receive();
    if (!order) std::_Exit(1);  // the controller is gone, and no result can be kept
    if (order->attempt != id_) continue;
    const auto* save_order = std::get_if<protocol::Save>(&order->body);
    if (save_order == nullptr) {
      const auto* proceed = std::get_if<protocol::Proceed>(&order->body);
      if (proceed != nullptr) latest_proceed_ = *proceed;
      return proceed != nullptr;
    }
    if (!try_to_save(save_order->dir)) return false;
    // Not in a group: some ranks might hold their save while others do not, and they would
    // deadlock.
    if (loop().is_undecided() && stage_ == Stage::training && is_alone()) {
      held_save_ = save_order->dir;
      return true;
    }
    send(protocol::Saved{});
  }
}

// Completes a save that was held, if there is one. Returns whether the trial goes on.
bool Attempt::release_save() {
  if (!held_save_) return true;
  bool goes_on = false;
  untimed([&] {
    held_generators_["loop"] = loop().record();
    write_generators(*std::exchange(held_save_, {}), held_generators_);
    send(protocol::Saved{});
    goes_on = await_proceed();
  });
  return goes_on;
}

void Attempt::halt() {
  stage_ = Stage::halted;
  throw Halted{};
}

bool Attempt::try_to_save(const fs::path& dir) {
  try {
    save(dir);
  } catch (...) {
    failure_ =
        "saving a checkpoint failed: " + describe(std::current_exception()).error.value_or("");
    return false;
  }
  return true;
}

void Attempt::save(const fs::path& dir) {
  fs::create_directories(dir);
  call_savers(dir);
  if (brought_) copy_into(brought_->path, dir, brought_->sharing);
  held_generators_ = generator_states();
  if (brought_) {
    Json& note = held_generators_["brought"] = {{"notes", brought_->notes}};
    if (!fs::is_directory(brought_->path)) note["file"] = brought_->path.filename().string();
  }
  held_generators_["loop"] = loop().record();
  if (start_.rank > 0) held_generators_["unsaved"] = unsaved_;
  write_generators(dir, held_generators_);
}

void Attempt::call_savers(const fs::path& dir) {
  // Whether a save happens can depend on timing, so it must leave the generators as they were.
  const Json generators = generator_states();
  is_in_callback_ = true;
  unsaved_.clear();
  for (const auto& [name, saver] : savers_) {
    const fs::path folder = folder_for(dir, name);
    fs::create_directories(folder);
    const auto entries = count_entries(folder);
    saver(folder);
    if (count_entries(folder) == entries) unsaved_.push_back(name);
  }
  is_in_callback_ = false;
  put_back_generators(generators);
}

void Attempt::finish(protocol::Finished finished, bool measures_memory) {
  stage_ = Stage::over;
  savers_.clear();
  claims_ = {};
  watch_.reset();
  if (loop_) loop_->forget_tracked();
  if (failure_) finished.error = failure_;
  try {
    if (measures_memory) {
      const Memory held = cache_->memory_outside();
      finished.host_bytes = held.host;
      finished.device_bytes = held.device;
    }
  } catch (const std::exception&) {
    finished.needs_restart = true;  // a device that has failed cannot even be asked
  }
  std::cout.flush();
  std::clog.flush();
  std::fflush(nullptr);
  send(finished);
}

}  // namespace tune::worker
