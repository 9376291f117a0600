#pragma once

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "tune/core/descriptor.hpp"

namespace tune {

/// A new temporary folder, which goes with all that it holds.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& prefix) {
    std::string name =
        std::filesystem::absolute(std::filesystem::temp_directory_path() / (prefix + "-XXXXXX"));
    if (::mkdtemp(name.data()) == nullptr) throw SystemError("make " + name, errno);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tune
