#include "tune/store/project.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "tune/store/checksum.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code gone;
  return fs::is_regular_file(path, gone);
}

std::vector<fs::path> relative_files(const Description& description) {
  std::vector<fs::path> files = named_files(description);
  std::erase_if(files, [](const fs::path& file) { return file.is_absolute(); });
  return files;
}

}  // namespace

std::vector<fs::path> named_files(const Description& description) {
  std::vector<fs::path> files;
  const Json trainable = description.config.value("trainable", Json());
  if (!trainable.is_object()) return files;
  if (const Json target = trainable.value("python", Json()); target.is_string()) {
    std::string source = target;
    source = source.substr(0, source.rfind(':'));
    files.emplace_back(source);
    std::ranges::replace(source, '.', '/');
    files.insert(files.end(), {source + ".py", source + "/__init__.py"});
  }
  for (const char* key : {"script", "command"}) {
    for (const Json& word : trainable.value(key, Json::array())) {
      if (word.is_string()) files.emplace_back(word.get<std::string>());
    }
  }
  std::erase_if(files, [&](const fs::path& file) { return !is_file(description.base_dir / file); });
  return files;
}

bool is_copy_of_project(const fs::path& folder, const Description& description) {
  if (std::error_code gone; fs::equivalent(folder, description.base_dir, gone)) return false;
  std::vector<fs::path> files = relative_files(description);
  if (files.empty() && description.config_file) files.emplace_back(*description.config_file);
  return !files.empty() &&
         std::ranges::all_of(files, [&](const fs::path& file) { return is_file(folder / file); });
}

std::string project_checksum(const Description& description) {
  // A script's arguments may name its data too.
  constexpr std::uintmax_t largest = 64U << 20U;
  std::uint32_t sum = 0;
  for (const fs::path& name : relative_files(description)) {
    const fs::path file = description.base_dir / name;
    if (fs::file_size(file) > largest || ::access(file.c_str(), R_OK) != 0) continue;
    local_disk().read(file, [&](std::string_view piece) { sum = checksum(piece, sum); });
  }
  return fmt::format("{:08x}", sum);
}

}  // namespace tune
