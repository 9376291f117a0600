#include "tune/store/description.hpp"

#include <fmt/format.h>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/record.hpp"
#include "tune/store/migration.hpp"
#include "tune/store/project.hpp"

namespace tune {
namespace {

Description parse_description(std::string_view text, const ExperimentDir& dir) {
  FieldReader field(parse_json(text));
  std::int64_t format = 0;
  field("format", format);
  if (format > format_version) {
    throw UsageError(fmt::format(
        "{} has format {}, from a newer tune; this one reads up to format {}. Upgrade tune to open "
        "it. It has not been touched.",
        dir.root().string(), format, format_version));
  }
  Description description{.format = format};
  std::string base_dir;
  std::string base_dir_relative;
  std::optional<std::vector<Json>> pins;
  field("config", description.config);
  field("base_dir", base_dir);
  field("base_dir_relative", base_dir_relative);
  field("config_file", description.config_file);
  field("source_crc", description.source_crc);
  std::optional<Json> sources;
  field("sources", sources);
  description.sources = sources.value_or(Json::object());
  field("served_by", description.served_by);
  if (description.served_by && description.served_by->empty())
    throw Error("\"served_by\" is empty");
  field("pins", pins);
  std::optional<bool> ranks_summaries;
  field("ranks_summaries", ranks_summaries);
  description.ranks_summaries = ranks_summaries.value_or(true);
  for (const Json& pin : pins.value_or(std::vector<Json>())) {
    Pin& added = description.pins.emplace_back(
        Pin{.written = pin.value("written", Json()), .value = pin.value("value", Json())});
    FieldReader{pin}("path", added.path);
  }
  const auto moved_along = (dir.root() / base_dir_relative).lexically_normal();
  description.base_dir = (dir.root() / base_dir).lexically_normal();
  if (std::error_code gone; !std::filesystem::is_directory(description.base_dir, gone) ||
                            is_copy_of_project(moved_along, description)) {
    description.base_dir = moved_along;
  }
  if (!description.config.value("name", Json()).is_string())
    throw Error("its config has no \"name\"");
  std::ignore = description.objective();
  migrate(description);
  return description;
}

// Whether `entry` may be left over from creating the directory, before experiment.json was written.
bool is_left_from_creation(Disk& disk, const ExperimentDir& dir, const Disk::Entry& entry) {
  if (entry.name == ExperimentDir::description_draft_name || entry.name == "lost+found" ||
      entry.name.starts_with(ExperimentDir::probe_prefix) ||
      entry.name.starts_with(ExperimentDir::incoming_prefix)) {
    return true;
  }
  if (entry.name == ExperimentDir::trials_name) return disk.list(dir.trials()).empty();
  return entry.bytes == 0 && (entry.name == ExperimentDir::journal_name ||
                              entry.name == ExperimentDir::description_name);
}

}  // namespace

Objective Description::objective() const {
  Objective objective = Objective::from_config(config);
  objective.ranks_summaries = ranks_summaries;
  return objective;
}

std::optional<Description> find_description(Disk& disk, const ExperimentDir& dir) {
  try {
    const bool has_file = disk.holds(dir.root(), ExperimentDir::description_name);
    const std::string text = has_file ? disk.read_all(dir.description()) : "";
    if (!text.empty()) {
      Description description = parse_description(text, dir);
      if (disk.holds(dir.root(), ExperimentDir::journal_name)) return description;
      if (disk.list(dir.trials()).empty()) return std::nullopt;
      throw UsageError(fmt::format("{} is missing. Put back a copy.", dir.journal().string()));
    }
    for (const Disk::Entry& entry : disk.list(dir.root())) {
      if (is_left_from_creation(disk, dir, entry)) continue;
      if (entry.is_folder && disk.holds(dir.root() / entry.name, ExperimentDir::description_name)) {
        throw UsageError(
            fmt::format("{} is not an experiment directory, but holds one. Did you mean {}?",
                        dir.root().string(), (dir.root() / entry.name).string()));
      }
      throw UsageError(fmt::format(
          "{} is not an experiment directory: it holds \"{}\", but {} is missing or empty.",
          dir.root().string(), entry.name, ExperimentDir::description_name));
    }
    return std::nullopt;
  } catch (const UsageError&) {
    throw;
  } catch (const SystemError& error) {
    throw UsageError(error.what());
  } catch (const Error& error) {
    throw UsageError(fmt::format("{} is damaged: {}", dir.description().string(), error.what()));
  }
}

Description read_description(Disk& disk, const ExperimentDir& dir) {
  if (auto description = find_description(disk, dir)) return std::move(*description);
  const ExperimentDir by_name(dir.root().parent_path() /
                              default_directory(dir.root().filename().string()));
  std::error_code gone;
  throw UsageError(fmt::format("there is no experiment in {}. {}", dir.root().string(),
                               std::filesystem::exists(by_name.description(), gone)
                                   ? fmt::format("Did you mean {}?", by_name.root().string())
                                   : "`tune run CONFIG` starts one."));
}

std::string description_text(const ExperimentDir& dir, const Description& description) {
  Json contents{
      {"format", format_version},
      {"config", description.config},
      {"base_dir", description.base_dir.string()},
      {"base_dir_relative", description.base_dir.lexically_relative(dir.root()).string()}};
  if (description.config_file) contents["config_file"] = *description.config_file;
  if (description.source_crc) contents["source_crc"] = *description.source_crc;
  if (!description.sources.empty()) contents["sources"] = description.sources;
  if (description.served_by) contents["served_by"] = *description.served_by;
  if (!description.ranks_summaries) contents["ranks_summaries"] = false;
  for (const Pin& pin : description.pins) {
    contents["pins"].push_back(
        {{"path", pin.path}, {"written", pin.written}, {"value", pin.value}});
  }
  return to_text(contents, 2) + '\n';
}

void write_description(Disk& disk, const ExperimentDir& dir, const Description& description) {
  const auto draft = dir.root() / ExperimentDir::description_draft_name;
  disk.write(draft, description_text(dir, description));
  disk.sync(draft);
  disk.rename(draft, dir.description());
  disk.sync(dir.root());
}

}  // namespace tune
