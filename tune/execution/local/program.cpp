#include "tune/execution/local/program.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/process/v1/search_path.hpp>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

bool can_run(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0;
}

}  // namespace

fs::path find_program(const std::string& word, const fs::path& base_dir) {
  fs::path local = base_dir / (word.starts_with("./") ? word.substr(2) : word);
  if (word.find('/') != std::string::npos) {
    if (can_run(local)) return local;
    const bool exists = ::access(local.c_str(), F_OK) == 0;
    throw UsageError(fmt::format("{} {}.", printable(local.string(), 1000),
                                 exists ? "is not an executable file" : "does not exist"));
  }
  if (const auto found = boost::process::v1::search_path(word); !found.empty())
    return fs::absolute(found);
  std::string hint;
  if (can_run(local)) {
    hint = fmt::format(" For the one beside the config, write \"./{}\".", word);
  } else if (::access(local.c_str(), F_OK) == 0) {
    hint = " The file beside the config is not executable: put its interpreter first.";
  }
  throw UsageError(fmt::format("\"{}\" is not on PATH.{}", printable(word), hint));
}

}  // namespace tune
