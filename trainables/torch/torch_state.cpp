#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "trainables/torch/optimizer_state.hpp"
#include "trainables/torch/tensor_archive.hpp"
#include "trainables/torch/torch_runtime.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/overloaded.hpp"
#include "tune/core/random.hpp"
#include "tune/core/text.hpp"
#include "tune/torch.hpp"
#include "tune/worker/runtime.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

constexpr const char* file_name = "state.safetensors";
constexpr int state_format = 1;

NamedTensors prefixed(const std::string& name, const NamedTensors& members) {
  NamedTensors tensors;
  for (const auto& [key, tensor] : members) {
    if (tensor.defined()) tensors[fmt::format("{}.{}", name, key)] = tensor;
  }
  return tensors;
}

torch::Tensor own_copy(const torch::Tensor& saved, bool was_on_gpu) {
  return saved.to(was_on_gpu ? trial_device() : saved.device(), saved.scalar_type(), false, true);
}

// JSON has no NaN or infinity, and a string in their place could be a user's string.
constexpr const char* number_key = "$number";

Json wrap_non_finite(Json value) {
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    return {{number_key, from_number(value.get<double>())}};
  }
  if (value.is_structured()) {
    for (Json& member : value) member = wrap_non_finite(std::move(member));
  }
  return value;
}

Json unwrap_non_finite(Json value) {
  if (value.is_object() && value.size() == 1 && value.contains(number_key)) {
    if (const auto number = as_number(value[number_key])) return *number;
  }
  if (value.is_structured()) {
    for (Json& member : value) member = unwrap_non_finite(std::move(member));
  }
  return value;
}

fs::path find_file(const fs::path& path) {
  if (!fs::is_directory(path)) return path;
  if (fs::exists(path / file_name)) return path / file_name;
  std::vector<std::string> folders;
  for (const auto& entry : fs::directory_iterator(path)) {
    if (fs::exists(entry.path() / file_name)) folders.push_back(entry.path().filename());
  }
  if (folders.size() == 1) return path / folders.front() / file_name;
  std::ranges::sort(folders);
  throw Error(folders.empty() ? fmt::format("{} holds no {}.", path.string(), file_name)
                              : fmt::format("{} holds several states. Load one of its folders: {}.",
                                            path.string(), quoted_list(folders)));
}

}  // namespace

// Checks every part against the file first, and only then assigns, so nothing is half loaded.
class TorchState::Loader {
 public:
  Loader(const TorchState& state, const fs::path& file)
      : archive_(file), tensor_names_(state.tensor_names()) {
    if (!archive_.contents().description.empty()) {
      Json description = parse_json(archive_.contents().description);
      if (description.at("format") > state_format) throw Error("it is from a newer tune");
      saved_ = unwrap_non_finite(std::move(description.at("parts")));
    }
    is_whole_ = saved_.size() == state.parts_.size();
    for (const auto& [name, part] : state.parts_) {
      try {
        check_kind(name, kind_of(part));
        std::visit([&, &key = name](const auto& each) { prepare(key, each); }, part);
      } catch (const Json::exception& error) {
        throw Error(fmt::format("\"{}\" does not fit: {}", name, error.what()));
      }
    }
  }

  /// Generators go on only where training goes on: in a resumed trial, or in a whole load outside
  /// any trial. A clone's get new streams, and everywhere else they keep their own seeds.
  [[nodiscard]] bool restores_generators() const {
    return in_trial_ ? in_trial_->restores : is_whole_;
  }

  void assign() const {
    for (const auto& assignment : assignments_) assignment();
    for (const auto& assignment : last_assignments_) assignment();
  }

 private:
  void check_kind(const std::string& name, const std::string& kind) const {
    // A file from elsewhere has tensors only, and no description of them.
    if (saved_.empty() && (kind == "model" || kind.starts_with("tensor"))) return;
    if (!saved_.contains(name)) {
      const auto names = keys_of(saved_.get_ref<const Json::object_t&>());
      throw Error(fmt::format("it has no \"{}\", only {}", name, quoted_list(names)));
    }
    if (saved_.at(name).at("kind") != kind) {
      throw Error(fmt::format(R"("{}" is of kind {} in the checkpoint, but "{}" here)", name,
                              to_excerpt(saved_.at(name).at("kind")), kind));
    }
  }

  void prepare(const std::string& name, const ModulePart& part) {
    const NamedTensors tensors = prefixed(name, part.tensors());
    for (const auto& [key, tensor] : tensors) {
      assignments_.emplace_back(
          [to = tensor, from = archive_.read(key, tensor)] { to.copy_(from); });
    }
    const bool was_on_gpu = saved_.contains(name) && saved_.at(name).value("is_on_gpu", false);
    for (const auto& entry : archive_.contents().tensors) {
      if (!entry.first.starts_with(name + '.') || tensors.contains(entry.first)) continue;
      if (!part.add) {
        throw Error(
            fmt::format("it has \"{}\", which the module here lacks", printable(entry.first)));
      }
      assignments_.emplace_back([part, was_on_gpu, key = entry.first.substr(name.size() + 1),
                                 from = archive_.read(entry.first, {})] {
        part.add(key, own_copy(from, was_on_gpu));
        *part.belongs_on_gpu = was_on_gpu && trial_device().is_cpu();
      });
    }
  }

  void prepare(const std::string& name, const OptimizerPart& part) {
    const OptimizerSlot slot{.name = name,
                             .optimizer = *part.optimizer,
                             .declared = part.declared,
                             .tensor_names = tensor_names_};
    assignments_.push_back(prepare_optimizer(slot, saved_.at(name), archive_));
  }

  void prepare(const std::string& name, const TensorPart& part) {
    if (saved_.contains(name) && !saved_.at(name).at("is_defined").get<bool>()) {
      if (part.tensor->defined()) throw Error(fmt::format("\"{}\" was saved undefined", name));
      return;
    }
    // One that is built at its first use has no device yet, and goes to where it was.
    const bool was_on_gpu = saved_.contains(name) && saved_.at(name).value("is_on_gpu", false);
    assignments_.emplace_back([part, was_on_gpu, from = archive_.read(name, *part.tensor)] {
      if (part.tensor->defined()) {
        part.tensor->copy_(from);
      } else {
        *part.tensor = own_copy(from, was_on_gpu);
      }
      *part.belongs_on_gpu = was_on_gpu && trial_device().is_cpu();
    });
  }

  void prepare(const std::string& name, const ValuePart& part) {
    std::function<void()> assignment;
    if (!part.is_generator || restores_generators()) {
      try {
        assignment = part.prepare(saved_.at(name).at("value"));
      } catch (const Error& error) {
        throw Error(fmt::format("\"{}\" does not fit: {}", name, error.what()));
      }
    } else if (in_trial_ && in_trial_->new_seed) {
      // Its own state goes in, so that two generators get two streams.
      assignment = [part, random = Random(*in_trial_->new_seed)] {
        part.seed(static_cast<std::uint32_t>(random.split(to_text(part.get())).below(1U << 31U)));
      };
    } else {
      return;
    }
    if (part.is_generator && in_trial_ && in_trial_->deferred != nullptr) {
      assignment = [later = in_trial_->deferred, now = assignment] { later->push_back(now); };
    }
    (part.is_scheduler ? last_assignments_ : assignments_).push_back(std::move(assignment));
  }

  std::optional<worker::GeneratorLoad> in_trial_ = worker::current_generator_load();
  TensorArchive archive_;
  std::map<const void*, std::string> tensor_names_;
  Json saved_ = Json::object();
  bool is_whole_ = false;
  std::vector<std::function<void()>> assignments_;
  std::vector<std::function<void()>> last_assignments_;
};

void TorchState::save(const fs::path& dir) const {
  const auto names = tensor_names();
  NamedTensors tensors;
  Json parts = Json::object();
  for (const auto& entry : parts_) {
    const std::string& name = entry.first;
    Json& saved = parts[name];
    std::visit(Overloaded{[&](const ModulePart& part) {
                            NamedTensors own = prefixed(name, part.tensors());
                            const bool is_on_gpu = !own.empty() && own.begin()->second.is_cuda();
                            if (part.add && (is_on_gpu || *part.belongs_on_gpu))
                              saved["is_on_gpu"] = true;
                            tensors.merge(own);
                          },
                          [&](const OptimizerPart& part) {
                            saved = save_optimizer({.name = name,
                                                    .optimizer = *part.optimizer,
                                                    .declared = part.declared,
                                                    .tensor_names = names},
                                                   tensors);
                          },
                          [&](const TensorPart& part) {
                            saved["is_defined"] = part.tensor->defined();
                            if (!part.tensor->defined()) return;
                            tensors[name] = *part.tensor;
                            if (part.tensor->is_cuda() || *part.belongs_on_gpu)
                              saved["is_on_gpu"] = true;
                          },
                          [&](const ValuePart& part) { saved["value"] = part.get(); }},
               entry.second);
    saved["kind"] = kind_of(entry.second);
  }
  fs::create_directories(dir);
  const Json description{{"format", state_format}, {"parts", wrap_non_finite(parts)}};
  write_tensors(dir / file_name, tensors, description.dump());
  // In a trial, the worker stores the process's generators once for the whole checkpoint.
  if (!worker::current_generator_load()) worker::write_generators(dir, worker::generator_states());
}

void TorchState::load(const fs::path& path) {
  const fs::path file = find_file(path);
  const torch::NoGradGuard no_grad;
  try {
    const Loader loader(*this, file);
    if (!worker::current_generator_load() && loader.restores_generators()) {
      Json states = worker::read_generators(file.parent_path());
      if (states.is_null()) states = worker::read_generators(file.parent_path() / "..");
      if (!states.is_null()) worker::all_runtimes().load_generators(states);
    }
    loader.assign();
  } catch (const Error& error) {
    throw Error(fmt::format("cannot load {}: {}.", file.string(), error.what()));
  }
}

Json TorchState::generator_states() const {
  Json states = Json::array();
  for (const auto& entry : parts_) {
    const auto* value = std::get_if<ValuePart>(&entry.second);
    if (value != nullptr && value->is_generator) states.push_back(value->get());
  }
  return states;
}

TorchState::Part TorchState::module_part(const torch::nn::Module& module) {
  return ModulePart{.tensors = [&module] {
    Tensors tensors;
    for (const auto& items : {module.named_parameters(), module.named_buffers()}) {
      for (const auto& item : items) tensors[item.key()] = item.value();
    }
    return tensors;
  }};
}

TorchState::Part TorchState::optimizer_part(torch::optim::Optimizer& optimizer) {
  return OptimizerPart{.optimizer = &optimizer, .declared = optimizer_options(optimizer)};
}

TorchState::Part TorchState::generator_part(const torch::Generator& generator) {
  // The state of a CUDA generator means nothing to a CPU one, which keeps its own and passes the
  // other on. Otherwise the GPU would repeat its first draws when the trial returns to it.
  const std::string device = c10::DeviceTypeName(generator.device().type(), true);
  const auto states = std::make_shared<Json>(Json::object());
  const auto prepare = [generator, device, states](const Json& saved) -> std::function<void()> {
    return [generator, device, states, saved] {
      *states = saved;
      if (saved.contains(device)) set_generator_state(generator, saved.at(device));
    };
  };
  const auto get = [generator, device, states] {
    Json all = *states;
    all[device] = get_generator_state(generator);
    return all;
  };
  const auto seed = [own = generator](std::uint32_t number) mutable {
    const std::scoped_lock lock(own.mutex());
    own.set_current_seed(number);
  };
  return ValuePart{.is_generator = true, .get = get, .prepare = prepare, .seed = seed};
}

std::string TorchState::kind_of(const Part& part) {
  return std::visit(Overloaded{[](const ModulePart& part) {
                                 return std::string(part.is_module ? "model" : "tensors");
                               },
                               [](const OptimizerPart&) { return std::string("optimizer"); },
                               [](const TensorPart&) { return std::string("tensor"); },
                               [](const ValuePart& value) {
                                 if (value.is_scheduler) return std::string("scheduler");
                                 return std::string(value.is_generator ? "generator" : "value");
                               }},
                    part);
}

void TorchState::insert(std::string name, Part part) {
  if (name.empty()) {
    name = kind_of(part);
    for (int n = 1; parts_.contains(name); ++n) name = fmt::format("{}_{}", kind_of(part), n);
  }
  if (name.find('.') != std::string::npos || name == "__metadata__") {
    throw Error(fmt::format("\"{}\" cannot name a part of a TorchState. Use no dots.", name));
  }
  if (!parts_.emplace(name, std::move(part)).second) {
    throw Error(fmt::format("the TorchState already has a part named \"{}\".", name));
  }
}

std::map<const void*, std::string> TorchState::tensor_names() const {
  std::map<const void*, std::string> names;
  for (const auto& [name, part] : parts_) {
    if (const auto* module = std::get_if<ModulePart>(&part)) {
      for (const auto& [key, tensor] : prefixed(name, module->tensors())) {
        names.emplace(tensor.unsafeGetTensorImpl(), key);
      }
    } else if (const auto* loose = std::get_if<TensorPart>(&part)) {
      names.emplace(loose->tensor->unsafeGetTensorImpl(), name);
    }
  }
  return names;
}

}  // namespace tune
