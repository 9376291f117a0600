#include "tune/store/experiment_dir.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <regex>
#include <string>

namespace tune {
namespace {

constexpr std::string_view checkpoint_prefix = "checkpoint_";

}  // namespace

ExperimentDir::ExperimentDir(const Path& root) {
  std::error_code unreachable;
  root_ = std::filesystem::absolute(root.empty() ? "." : root);
  const Path resolved = std::filesystem::weakly_canonical(root_, unreachable);
  if (!unreachable) root_ = resolved;
  if (!root_.has_filename()) root_ = root_.parent_path();
}

ExperimentDir::Path ExperimentDir::trial(TrialId id) const {
  return fmt::format("{}/{}/{:05}", root_.native(), trials_name, id.value);
}

ExperimentDir::Path ExperimentDir::checkpoint(TrialId id, CheckpointId checkpoint) const {
  return trial(id) / fmt::format("{}{:06}", checkpoint_prefix, checkpoint.value);
}

ExperimentDir::Path ExperimentDir::staging(TrialId id, std::int64_t attempt,
                                           std::int64_t iteration) const {
  return trial(id) / fmt::format("{}{}_{}", staging_prefix, attempt, iteration);
}

bool ExperimentDir::is_temporary(const std::string& name) {
  if (!name.starts_with(staging_prefix)) return false;
  static const std::regex pattern(R"(\.saving_(\d+|check|checkpoint)_\d+)");
  return std::regex_match(name, pattern);
}

bool ExperimentDir::is_ours_in_trial(const std::string& name) {
  static const std::regex pattern(
      R"(\..*|params\.json|output\.log|error\.txt|events\.out\.tfevents\..*|replay(\.unfinished)?)");
  return std::regex_match(name, pattern);
}

std::optional<CheckpointId> ExperimentDir::checkpoint_named(std::string_view name) {
  if (!name.starts_with(checkpoint_prefix)) return std::nullopt;
  CheckpointId id;
  std::from_chars(name.data() + checkpoint_prefix.size(), name.data() + name.size(), id.value);
  if (id.value < 0 || name != fmt::format("{}{:06}", checkpoint_prefix, id.value)) {
    return std::nullopt;
  }
  return id;
}

std::filesystem::path default_directory(std::string_view name) {
  constexpr std::size_t longest = 100;
  std::string folder;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    if (folder.size() >= longest && ((byte & 0xC0U) != 0x80U || folder.size() > longest + 3)) break;
    const bool is_safe = byte >= 0x80 || std::isalnum(byte) != 0 ||
                         (!folder.empty() && (letter == '-' || letter == '.'));
    folder += is_safe ? letter : '_';
  }
  return std::filesystem::path("tune_results") / folder;
}

}  // namespace tune
