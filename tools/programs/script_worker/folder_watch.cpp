#include "tools/programs/script_worker/folder_watch.hpp"

#include <algorithm>
#include <array>
#include <deque>

#include "tune/store/experiment_dir.hpp"
#include "tune/store/utf8.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

// Trials may share these at no harm, and the user or another program often writes them meanwhile.
bool is_ignored(const fs::path& path) {
  constexpr std::array names{"__pycache__", "node_modules", "wandb",
                             "mlruns",      "mlflow.db",    "tune_results"};
  constexpr std::array extensions{".log", ".out", ".err", ".lock", ".py", ".ipynb", ".sh", ".md"};
  const std::string name = path.filename();
  return name.starts_with('.') || std::ranges::count(names, name) > 0 ||
         std::ranges::count(extensions, path.extension().string()) > 0 || !is_utf8(name);
}

bool is_ignored_folder(const fs::path& folder) {
  std::error_code gone;
  return fs::exists(folder / ExperimentDir::journal_name, gone) ||
         fs::exists(folder / "pyvenv.cfg", gone) || fs::exists(folder / "conda-meta", gone);
}

}  // namespace

std::vector<std::string> FolderWatch::changed_files() const {
  constexpr std::size_t most = 50;
  std::vector<std::string> changed;
  for (const auto& [file, stamp] : look()) {
    const auto before = before_.find(file);
    // A file that the first look did not get to is not new.
    const bool has_changed =
        before != before_.end() ? before->second != stamp : stamp.first >= began_;
    if (has_changed && changed.size() < most) changed.push_back(file);
  }
  return changed;
}

FolderWatch::Stamps FolderWatch::look() {
  constexpr int most_entries = 2000;
  constexpr int most_in_a_folder = 300;
  Stamps stamps;
  std::deque<fs::path> folders{"."};
  for (int entries = 0; !folders.empty() && entries < most_entries; folders.pop_front()) {
    const int limit = entries + most_in_a_folder;
    std::error_code error;
    for (fs::directory_iterator at(folders.front(), error);
         !error && at != fs::end(at) && ++entries < limit; at.increment(error)) {
      std::error_code gone;
      if (is_ignored(at->path())) continue;
      if (at->is_regular_file(gone)) {
        stamps[at->path().lexically_normal()] = {at->last_write_time(gone), at->file_size(gone)};
      } else if (at->is_directory(gone) && !at->is_symlink(gone) &&
                 !is_ignored_folder(at->path())) {
        folders.push_back(at->path());
      }
    }
  }
  return stamps;
}

}  // namespace tune
