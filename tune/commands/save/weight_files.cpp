#include "tune/commands/save/weight_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "tune/core/default_python.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/local/finished_command.hpp"
#include "tune/formats/module_weights.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

// Not those of a group's further ranks, which are in hidden folders.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().native().starts_with('.')) continue;
    if (entry.is_directory()) {
      std::ranges::move(files_in(entry), std::back_inserter(files));
    } else {
      files.push_back(entry);
    }
  }
  std::ranges::sort(files);
  return files;
}

// torch.save writes a zip file, and such files have many suffixes.
bool may_be_of_torch_save(const fs::path& file) {
  constexpr std::size_t enough = 512;
  const std::string start = read_file(file, enough).substr(0, enough);
  return start.starts_with("PK") && start.find("/data.pkl") != std::string::npos;
}

std::vector<std::string> interpreter_of(const Description& experiment) {
  const Json given = value_at(experiment.config, "/trainable/interpreter");
  if (given.is_array()) return given.get<std::vector<std::string>>();
  if (given.is_string()) return {given.get<std::string>()};
  const Json program = value_at(experiment.config, "/trainable/script/0");
  if (program.is_string() && fs::path(program).filename().native().starts_with("python"))
    return {program.get<std::string>()};
  return {default_python()};
}

// The Hugging Face Trainer stores tied weights under one name. tune.transformers notes the others.
std::map<std::string, safetensors::Tensor> with_tied_names(
    std::map<std::string, safetensors::Tensor> tensors, const fs::path& file) {
  const fs::path notes = file.parent_path() / ".tune-framework.json";
  if (!fs::exists(notes)) return tensors;
  const Json all = Json::parse(read_file(notes), nullptr, false);
  if (!all.contains("tied")) return tensors;
  for (const auto& names : all.at("tied").get<std::vector<std::vector<std::string>>>()) {
    const auto stored = std::ranges::find_if(
        names, [&](const std::string& name) { return tensors.contains(name); });
    if (stored == names.end()) continue;
    for (const std::string& name : names) tensors.emplace(name, tensors.at(*stored));
  }
  return tensors;
}

class WeightWriter {
 public:
  WeightWriter(fs::path checkpoint, fs::path out)
      : checkpoint_(std::move(checkpoint)), out_(std::move(out)) {}

  void take_safetensors(const fs::path& file) try {
    const safetensors::File saved(file);
    const safetensors::Contents& contents = saved.contents();
    if (contents.description.empty() && contents.python_description.empty()) {
      safetensors::write_plain(free_file(file.stem(), file),
                               with_tied_names(contents.tensors, file));
      return;
    }
    const std::vector<ModuleWeights> modules = modules_in(contents);
    for (const ModuleWeights& module : modules) {
      // A TorchState calls a module "model" unless it is given a name.
      const bool is_named_by_folder = modules.size() == 1 && module.name == "model" &&
                                      !contents.description.empty() &&
                                      file.parent_path() != checkpoint_;
      const fs::path target = free_file(
          is_named_by_folder ? file.parent_path().filename().string() : module.name, file);
      safetensors::write_plain(target, module.tensors);
      if (module.left_out.empty()) continue;
      warnings_.push_back(
          fmt::format("{} lacks {}, which safetensors cannot hold. Load it with strict=False, or "
                      "use tune.load.",
                      printable(target.filename().string()), quoted_list(module.left_out)));
    }
  } catch (const SystemError&) {
    throw;
  } catch (const std::exception& error) {
    warn(file, error.what());
  }

  // Python turns them into tracked states, in a folder that goes afterwards.
  void take_pickles(const std::vector<fs::path>& files, const Description& experiment,
                    const fs::path& installation) {
    const fs::path converted = out_ / ".converted";
    fs::create_directories(converted);
    std::vector<std::string> command = interpreter_of(experiment);
    command.insert(command.end(), {installation / "share/tune/python/convert.py", converted});
    command.insert(command.end(), files.begin(), files.end());
    try {
      const FinishedCommand python = run_to_end(*LocalHost::create(), command, experiment.base_dir);
      if (!python.failure.empty()) warn(files.front(), python.failure);
      for (const std::string& line : split(python.output, '\n')) {
        if (!line.empty()) warnings_.push_back(printable(line, 1000));
      }
    } catch (const UsageError& error) {
      warn(files.front(), error.what());
    }
    for (const fs::path& file : files_in(converted)) take_safetensors(file);
    fs::remove_all(converted);
  }

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  [[nodiscard]] fs::path free_file(std::string name, const fs::path& source) const {
    std::ranges::replace(name, '/', '_');
    const auto path_of = [&] { return out_ / (name + ".safetensors"); };
    while (fs::exists(path_of())) name.insert(0, source.parent_path().filename().string() + '.');
    return path_of();
  }

  void warn(const fs::path& file, const std::string& cause) {
    warnings_.push_back(fmt::format("{} is saved only as it is, in the checkpoint: {}",
                                    printable(file.lexically_relative(checkpoint_).string()),
                                    printable_lines(cause)));
  }

  fs::path checkpoint_;
  fs::path out_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> write_weight_files(const fs::path& checkpoint, const fs::path& out,
                                            const Description& experiment,
                                            const fs::path& installation) {
  WeightWriter writer(checkpoint, out);
  std::vector<fs::path> pickles;
  for (const fs::path& file : files_in(checkpoint)) {
    if (file.extension() == ".safetensors") {
      writer.take_safetensors(file);
    } else if (may_be_of_torch_save(file)) {
      pickles.push_back(file);
    }
  }
  if (pickles.empty()) return writer.warnings();
  writer.take_pickles(pickles, experiment, installation);
  const auto is_weights = [](const auto& entry) {
    return entry.path().extension() == ".safetensors";
  };
  if (writer.warnings().empty() && std::ranges::none_of(fs::directory_iterator(out), is_weights))
    return {"tune found no module in the checkpoint's files, so they are saved only as they are."};
  return writer.warnings();
}

}  // namespace tune
