#include "tune/worker/late_change.hpp"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "tune/core/descriptor.hpp"

namespace tune::worker {

namespace fs = std::filesystem;

void LateChangeWatch::on_track() {
  stage_ = Stage::tracked;
  before_ = look();
}

std::optional<std::string> LateChangeWatch::on_read(const std::string& site) {
  if (stage_ == Stage::tracked && looks_ > 0) {
    site_ = site;
    stage_ = look() == before_ ? Stage::training : Stage::done;
  }
  if (stage_ != Stage::reported || site != site_) return std::nullopt;
  stage_ = Stage::done;
  Files after = look();
  if (after == before_) return std::nullopt;
  // Wait, so that files with a timestamp differ and are ignored. Zip's timestamps count in steps of
  // two seconds.
  std::this_thread::sleep_for(std::chrono::milliseconds(2100));
  Files again = look();
  for (const auto& [name, sum] : after) {
    if (before_[name] == sum || again[name] != sum) continue;
    return fmt::format(
        "the tracked state in {} changes between report() and the top of the loop. Checkpoints are "
        "saved inside report(), so each resume loses that change. Call report() last in the loop's "
        "body.",
        name);
  }
  return std::nullopt;
}

void LateChangeWatch::on_report() {
  stage_ = stage_ == Stage::training ? Stage::reported : Stage::done;
  if (stage_ == Stage::reported) before_ = look();
}

LateChangeWatch::Files LateChangeWatch::look() {
  const fs::path folder = fmt::format("{}_{}", scratch_.string(), ++looks_);
  save_(folder);
  Files files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    files[entry.path().lexically_relative(folder)] =
        std::hash<std::string>()(read_file(entry.path()));
  }
  fs::remove_all(folder);
  return files;
}

}  // namespace tune::worker
