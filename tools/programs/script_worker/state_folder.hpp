#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tune {

/// A script's {checkpoint_dir}, which lasts for one attempt.
class StateFolder {
 public:
  /// It begins as a copy of `checkpoint`, or empty. Those that killed attempts have left go.
  StateFolder(const std::filesystem::path& trial_dir, std::int64_t attempt,
              const std::optional<std::filesystem::path>& checkpoint);
  StateFolder(const StateFolder&) = delete;
  StateFolder& operator=(const StateFolder&) = delete;
  ~StateFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool is_empty() const;
  /// Call it before the script runs again: a checkpoint may have hard links to these files.
  void unshare() const;

 private:
  std::filesystem::path path_;
};

}  // namespace tune
