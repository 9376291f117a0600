#include "tune/store/sources.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "tune/store/checksum.hpp"
#include "tune/store/project.hpp"
#include "tune/store/utf8.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_files = 500;
constexpr std::uintmax_t largest = 256U << 20U;

// A script's other arguments may be its data, or what it writes.
bool is_code(const fs::path& file) {
  constexpr std::array endings{".py", ".sh", ".R", ".r", ".jl", ".js", ".lua", ".rb", ".pl"};
  return std::ranges::count(endings, file.extension()) > 0 ||
         (!file.has_extension() && ::access(file.c_str(), X_OK) == 0);
}

// For `from a.b import c`, they are a.b and a.b.c. Words that are no modules match no file.
std::vector<std::string> imported_modules(const std::string& source) {
  std::vector<std::string> modules;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace_if(line, [](char each) { return each == ',' || each == '('; }, ' ');
    std::istringstream words(line);
    std::string word;
    std::string package;
    if (!(words >> word) || (word != "import" && word != "from")) continue;
    if (word == "from" && words >> package) modules.push_back(package);
    if (!package.empty() && !package.ends_with('.')) package += '.';
    while (words >> word && !word.starts_with('#')) modules.push_back(package + word);
  }
  return modules;
}

std::vector<fs::path> files_of(std::string module, const fs::path& importer,
                               const std::vector<fs::path>& roots) {
  const std::size_t dots = std::min(module.find_first_not_of('.'), module.size());
  fs::path package = importer;
  for (std::size_t level = 0; level < dots; ++level) package = package.parent_path();
  module.erase(0, dots);
  std::ranges::replace(module, '.', '/');
  std::vector<fs::path> files;
  for (const fs::path& root : dots > 0 ? std::vector{package} : roots)
    files.insert(files.end(), {root / (module + ".py"), root / module / "__init__.py"});
  return files;
}

}  // namespace

Json source_checksums(const Description& description) {
  std::vector<fs::path> files;
  std::vector<fs::path> roots{description.base_dir};
  for (const fs::path& name : named_files(description)) {
    const fs::path file = (description.base_dir / name).lexically_normal();
    // An interpreter is often named by its absolute path, and is no code of the user's.
    const bool is_interpreter = name.is_absolute() && !name.has_extension() &&
                                description.config.at("trainable").contains("script");
    if (!is_code(file) || is_interpreter) continue;
    files.push_back(file);
    roots.push_back(file.parent_path());
  }
  Json sums = Json::object();
  for (std::size_t next = 0; next < files.size() && sums.size() < most_files; ++next) {
    const fs::path file = files[next];
    const std::string name = file.lexically_relative(description.base_dir);
    if (std::error_code gone; sums.contains(name) || !is_utf8(name) ||
                              fs::file_size(file, gone) > largest ||
                              ::access(file.c_str(), R_OK) != 0) {
      continue;
    }
    const std::string text = local_disk().read_all(file);
    sums[name] = fmt::format("{:08x}", checksum(text));
    if (file.extension() != ".py") continue;
    for (const std::string& module : imported_modules(text)) {
      for (const fs::path& each : files_of(module, file, roots))
        files.push_back(each.lexically_normal());
    }
  }
  return sums;
}

std::vector<std::string> edited_sources(const Json& before, const Json& now) {
  std::vector<std::string> names;
  for (const auto& [name, sum] : now.items()) {
    if (before.contains(name) && before.at(name) != sum) names.push_back(name);
  }
  return names;
}

}  // namespace tune
