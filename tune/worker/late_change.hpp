#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace tune::worker {

/// Notices tracked state that changes between `report` and the top of the loop. A checkpoint is
/// saved inside `report`, so each resume would lose that change.
///
/// It compares saves in a scratch folder. A read of `iteration` is the top of the loop if, the
/// first time, the state there was still as `track` had left it.
class LateChangeWatch {
 public:
  using Save = std::function<void(const std::filesystem::path&)>;

  LateChangeWatch(std::filesystem::path scratch, Save save)
      : scratch_(std::move(scratch)), save_(std::move(save)) {}

  void on_track();
  /// Returns the error, if this read shows such a change.
  std::optional<std::string> on_read(const std::string& site);
  /// Call it when `report` is about to return.
  void on_report();
  [[nodiscard]] bool is_done() const { return stage_ == Stage::done; }

 private:
  enum class Stage : std::uint8_t { tracked, training, reported, done };
  // A checksum for each file.
  using Files = std::map<std::string, std::size_t>;

  Files look();

  std::filesystem::path scratch_;
  Save save_;
  Stage stage_ = Stage::tracked;
  std::string site_;
  Files before_;
  int looks_ = 0;
};

}  // namespace tune::worker
