// The command that starts a project.

#include <fmt/format.h>

#include <iostream>
#include <map>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/store/disk.hpp"

namespace tune::cli {

int init_command(const Arguments& arguments) {
  namespace fs = std::filesystem;
  if (arguments.language == "cpp" && !fs::exists(installation() / "lib/cmake/tune")) {
    throw UsageError(
        "a C++ project needs tune's libraries, which this installation lacks. To get them, clone "
        "tune's repository, run tools/setup there, and use its build/bin/tune.");
  }
  const fs::path share = installation() / "share/tune";
  const fs::path templates = share / "templates" / arguments.language;
  const fs::path folder = arguments.run.dir.empty() ? "." : arguments.run.dir;
  std::map<fs::path, std::string> files{
      {folder / "config.schema.json", read_file(share / "config.schema.json")}};
  for (const Disk::Entry& entry : local_disk().list(templates)) {
    if (!entry.is_folder) files[folder / entry.name] = read_file(templates / entry.name);
  }
  // Two projects whose configs are both "config.json" would otherwise want the same directory.
  std::string& config = files.at(folder / "config.json");
  const fs::path whole = (fs::absolute(folder) / "").lexically_normal().parent_path();
  config.insert(
      config.find("  \"trainable\""),
      fmt::format("  \"name\": {},\n",
                  to_text(whole.has_filename() ? whole.filename().string() : "experiment")));
  if (fs::exists(folder) && !fs::is_directory(folder))
    throw UsageError(fmt::format("{} is not a folder.", folder.string()));
  for (const auto& [file, text] : files) {
    if (fs::exists(fs::symlink_status(file))) {
      throw UsageError(
          fmt::format("{} exists, so nothing was written. Give another folder.", file.string()));
    }
  }
  for (const auto& [file, text] : files) {
    local_disk().write(file, text);
    std::cout << "Wrote " << file.string() << '\n';
  }

  std::cout << "\nTo run it:\n";
  if (folder != ".") std::cout << "  cd " << shell_word(folder) << '\n';
  if (arguments.language == "cpp") {
    std::cout << "  cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="
              << shell_word(installation()) << "\n  cmake --build build\n";
  }
  std::cout << "  " << shell_word(this_command()) << " run config.json\n";
  return 0;
}

}  // namespace tune::cli
