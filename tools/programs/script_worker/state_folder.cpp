#include "tools/programs/script_worker/state_folder.hpp"

#include <fmt/format.h>

#include <string_view>

#include "tune/store/disk.hpp"
#include "tune/worker/brought_checkpoint.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = ".script_state_";

}  // namespace

// Each attempt has a name of its own, since a script on a lost node may still be writing.
StateFolder::StateFolder(const fs::path& trial_dir, std::int64_t attempt,
                         const std::optional<fs::path>& checkpoint)
    : path_(trial_dir / fmt::format("{}{}", prefix, attempt)) {
  for (const Disk::Entry& entry : local_disk().list(trial_dir)) {
    if (entry.name.starts_with(prefix)) local_disk().remove(trial_dir / entry.name);
  }
  fs::create_directories(path_);
  if (checkpoint) worker::copy_into(*checkpoint, path_);
}

StateFolder::~StateFolder() { local_disk().remove(path_); }

bool StateFolder::is_empty() const { return !fs::is_directory(path_) || fs::is_empty(path_); }

void StateFolder::unshare() const {
  const fs::path copy = path_.string() + "_copy";
  worker::copy_into(path_, copy);
  local_disk().remove(path_);
  fs::rename(copy, path_);
}

}  // namespace tune
