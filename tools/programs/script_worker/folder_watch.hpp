#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace tune {

/// Notices which files change in the working directory, and in the folders near its top. It skips
/// logs, sources, caches and experiment directories, and looks at no more than a few thousand
/// files.
class FolderWatch {
 public:
  FolderWatch() : before_(look()) {}

  /// The first few, by their relative paths.
  [[nodiscard]] std::vector<std::string> changed_files() const;

 private:
  using Stamps = std::map<std::string, std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

  static Stamps look();

  // With a margin, since files are stamped by a coarser clock.
  std::filesystem::file_time_type began_ =
      std::filesystem::file_time_type::clock::now() - std::chrono::seconds(2);
  Stamps before_;
};

}  // namespace tune
