#pragma once

// libtorch state in checkpoints. Link tune::torch, which also seeds libtorch for each trial.

#include <torch/nn/module.h>
#include <torch/optim/optimizer.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>
#include <torch/optim/schedulers/step_lr.h>

#include <concepts>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tune/worker.hpp"

namespace tune {

/// Models, optimizers and whatever else makes up a trial's state, in and out of checkpoints. A
/// checkpoint has no device: each tensor goes to the device of the one that it is loaded into.
/// This refers to its parts, which must outlive it.
class TorchState {
 public:
  /// Modules are named "model", "model_1" and so on, optimizers "optimizer", "optimizer_1", and
  /// likewise "scheduler", "tensor", "tensors", "generator" and "value". See `add`.
  template <class... Parts>
    requires(!(std::same_as<std::remove_cvref_t<Parts>, TorchState> || ...))
  explicit TorchState(Parts&&... parts) {
    (insert("", part_of(std::forward<Parts>(parts))), ...);
  }

  /// Adds a module or a torch::jit::Module with its buffers; an Adam, AdamW, SGD, RMSprop or
  /// Adagrad optimizer; an LR scheduler; a tensor, or a vector or a map of them; a
  /// torch::Generator or a standard random engine; or a variable that converts to and from JSON.
  /// An optimizer's options, as they stand now, count as the declared ones.
  template <class T>
  TorchState& add(const std::string& name, T&& part) & {
    insert(name, part_of(std::forward<T>(part)));
    return *this;
  }
  template <class T>
  TorchState add(const std::string& name, T&& part) && {
    return std::move(add(name, std::forward<T>(part)));
  }

  /// Writes `dir`/state.safetensors.
  void save(const std::filesystem::path& dir) const;

  /// Loads the parts of this state from a checkpoint, from one tracked name's folder in it, or
  /// from a safetensors file; the checkpoint may hold more. Throws an Error, with nothing loaded,
  /// if a part is missing or does not fit.
  void load(const std::filesystem::path& path);

  /// The states of its random generators. `Trial::track` sees by them where the loop begins.
  [[nodiscard]] Json generator_states() const;

 private:
  class Loader;

  using Tensors = std::map<std::string, torch::Tensor>;
  struct ModulePart {
    /// By their names in the part.
    std::function<Tensors()> tensors;
    bool is_module = true;
    /// For a container, which takes the saved tensors that it lacks.
    std::function<void(const std::string&, torch::Tensor)> add;
    /// As in TensorPart.
    std::shared_ptr<bool> belongs_on_gpu = std::make_shared<bool>();
  };
  struct OptimizerPart {
    torch::optim::Optimizer* optimizer;
    Json declared;
  };
  struct TensorPart {
    std::shared_ptr<torch::Tensor> tensor;
    /// Set where a tensor from a GPU had to be loaded onto the host, so that a later trial with a
    /// GPU still puts it there.
    std::shared_ptr<bool> belongs_on_gpu = std::make_shared<bool>();
  };
  struct ValuePart {
    bool is_generator = false;
    /// It is loaded last, since it corrects its optimizer's rates.
    bool is_scheduler = false;
    std::function<Json()> get;
    /// Checks a saved value, and returns what assigns it.
    std::function<std::function<void()>(const Json&)> prepare;
    /// For a generator.
    std::function<void(std::uint32_t)> seed;
  };
  using Part = std::variant<ModulePart, OptimizerPart, TensorPart, ValuePart>;

  template <class T>
  static constexpr bool holds_tensors =
      std::same_as<T, std::vector<torch::Tensor>> ||
      std::same_as<T, torch::OrderedDict<std::string, torch::Tensor>> || requires {
        requires std::same_as<typename T::value_type, std::pair<const std::string, torch::Tensor>>;
      };
  template <class T>
  static constexpr bool is_scheduler =
      std::derived_from<T, torch::optim::LRScheduler> ||
      std::derived_from<T, torch::optim::ReduceLROnPlateauScheduler>;
  template <class T>
  static constexpr bool is_loadable =
      std::derived_from<T, torch::nn::Module> || std::derived_from<T, torch::optim::Optimizer> ||
      is_scheduler<T> || std::same_as<T, torch::Tensor> || std::uniform_random_bit_generator<T> ||
      requires(const T& value, const Json& saved) {
        Json(value);
        saved.get<T>();
      };

  template <class T>
  static Part part_of(T&& part) {
    using Plain = std::remove_cvref_t<T>;
    constexpr bool is_variable = std::same_as<T, Plain&>;
    if constexpr (std::same_as<Plain, torch::Tensor> && !is_variable) {
      return TensorPart{std::make_shared<torch::Tensor>(part)};  // shares the original's memory
    } else if constexpr (std::same_as<Plain, torch::Generator>) {
      return generator_part(part);
    } else if constexpr (requires {
                           part._ivalue();
                           part.named_buffers();
                         }) {
      return script_part(part);
    } else if constexpr (requires {
                           {
                             part.ptr()
                           } -> std::convertible_to<std::shared_ptr<torch::nn::Module>>;
                         }) {
      return module_part(*part.ptr());
    } else if constexpr (std::convertible_to<Plain, std::shared_ptr<torch::nn::Module>>) {
      return module_part(*part);
    } else if constexpr (holds_tensors<Plain> && is_variable) {
      return tensors_part(std::shared_ptr<Plain>(&part, [](Plain*) {}));
    } else if constexpr (holds_tensors<Plain>) {
      // The copy shares the memory of the original's tensors, and cannot give it new ones.
      return ModulePart{.tensors = tensors_part(std::make_shared<Plain>(part)).tensors,
                        .is_module = false};
    } else if constexpr (is_variable && is_loadable<Plain>) {
      return variable_part(part);
    } else {
      static_assert(sizeof(Plain) == 0,
                    "TorchState cannot hold this. It takes a variable that is not const: a module, "
                    "an optimizer, an LR scheduler, a tensor, a vector or map of tensors, a random "
                    "generator, or a value that converts to and from JSON. Add this one's members "
                    "one by one, or use trial.track(name, save, load).");
      return TensorPart{};
    }
  }

  template <class Script>
  static Part script_part(const Script& module) {
    return ModulePart{.tensors = [module] {
      Tensors tensors;
      for (const auto& item : module.named_parameters()) tensors[item.name] = item.value;
      for (const auto& item : module.named_buffers()) tensors[item.name] = item.value;
      return tensors;
    }};
  }

  template <class T>
  static ModulePart tensors_part(const std::shared_ptr<T>& items) {
    const auto list = [items] {
      Tensors tensors;
      for (const auto& item : *items) {
        if constexpr (std::same_as<T, std::vector<torch::Tensor>>) {
          tensors.emplace(std::to_string(tensors.size()), item);
        } else if constexpr (requires { item.key(); }) {
          tensors.emplace(item.key(), item.value());
        } else {
          tensors.emplace(item.first, item.second);
        }
      }
      return tensors;
    };
    const auto add = [items](const std::string& key, torch::Tensor tensor) {
      if constexpr (std::same_as<T, std::vector<torch::Tensor>>) {
        const std::size_t index = std::stoul(key);
        if (index >= items->size()) items->resize(index + 1);
        (*items)[index] = std::move(tensor);
      } else if constexpr (requires { items->keys(); }) {
        (items->contains(key) ? (*items)[key] : items->insert(key, torch::Tensor())) =
            std::move(tensor);
      } else {
        (*items)[key] = std::move(tensor);
      }
    };
    return {.tensors = list, .is_module = false, .add = add};
  }

  template <class T>
  static Part variable_part(T& part) {
    if constexpr (std::derived_from<T, torch::nn::Module>) {
      return module_part(part);
    } else if constexpr (std::derived_from<T, torch::optim::Optimizer>) {
      return optimizer_part(part);
    } else if constexpr (is_scheduler<T>) {
      return scheduler_part(part);
    } else if constexpr (std::same_as<T, torch::Tensor>) {
      return TensorPart{.tensor = std::shared_ptr<torch::Tensor>(&part, [](torch::Tensor*) {})};
    } else {
      const auto prepare = [&part](const Json& saved) -> std::function<void()> {
        return [&part, value = decode<T>(saved)] { part = value; };
      };
      return ValuePart{
          .is_generator = std::uniform_random_bit_generator<T>,
          .get = [&part] { return encode(part); },
          .prepare = prepare,
          .seed =
              [&]([[maybe_unused]] std::uint32_t seed) {
                if constexpr (std::uniform_random_bit_generator<T> && requires { part.seed(seed); })
                  part.seed(seed);
              }};
    }
  }

  template <class T>
  static Json encode(const T& value) {
    if constexpr (std::uniform_random_bit_generator<T>) {
      std::ostringstream text;
      text << value;
      return text.str();
    } else {
      return value;
    }
  }

  template <class T>
  static T decode(const Json& saved) {
    if constexpr (std::uniform_random_bit_generator<T>) {
      std::istringstream text(saved.get<std::string>() + ' ');
      T value;  // NOLINT(bugprone-random-generator-seed): its state is read next
      if (!(text >> value)) throw Error("it is another kind of generator");
      return value;
    } else {
      return saved.get<T>();
    }
  }

  static Part module_part(const torch::nn::Module& module);
  static Part scheduler_part(torch::optim::LRScheduler& scheduler);
  static Part scheduler_part(torch::optim::ReduceLROnPlateauScheduler& scheduler);
  static Part optimizer_part(torch::optim::Optimizer& optimizer);
  static Part generator_part(const torch::Generator& generator);
  static std::string kind_of(const Part& part);
  void insert(std::string name, Part part);
  [[nodiscard]] std::map<const void*, std::string> tensor_names() const;

  std::map<std::string, Part> parts_;
};

}  // namespace tune
