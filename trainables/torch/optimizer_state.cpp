#include "trainables/torch/optimizer_state.hpp"

#include <fmt/format.h>
#include <torch/optim.h>

#include <memory>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

namespace tune {
namespace {

namespace optim = torch::optim;

// Each kind of optimizer lists its options and its moments once, for saving and loading alike. A
// moment comes with whether the next step needs it, which a changed option can bring about.

template <class OptionsType, class StateType>
struct AdamFamily {
  using Options = OptionsType;
  using State = StateType;
  static void options(Options& o, const auto& option) {
    option("lr", o.lr());
    option("beta1", std::get<0>(o.betas()));
    option("beta2", std::get<1>(o.betas()));
    option("eps", o.eps());
    option("weight_decay", o.weight_decay());
    option("amsgrad", o.amsgrad());
  }
  static void moments(State& s, const Options& o, const auto& moment) {
    moment("exp_avg", s.exp_avg(), true);
    moment("exp_avg_sq", s.exp_avg_sq(), true);
    moment("max_exp_avg_sq", s.max_exp_avg_sq(), o.amsgrad());
  }
};

struct Adam : AdamFamily<optim::AdamOptions, optim::AdamParamState> {
  static constexpr const char* name = "Adam";
};

struct AdamW : AdamFamily<optim::AdamWOptions, optim::AdamWParamState> {
  static constexpr const char* name = "AdamW";
};

struct Sgd {
  static constexpr const char* name = "SGD";
  using Options = optim::SGDOptions;
  using State = optim::SGDParamState;
  static void options(Options& o, const auto& option) {
    option("lr", o.lr());
    option("momentum", o.momentum());
    option("dampening", o.dampening());
    option("weight_decay", o.weight_decay());
    option("nesterov", o.nesterov());
  }
  static void moments(State& s, const Options& /*options*/, const auto& moment) {
    moment("momentum_buffer", s.momentum_buffer(), true);
  }
};

struct RmsProp {
  static constexpr const char* name = "RMSprop";
  using Options = optim::RMSpropOptions;
  using State = optim::RMSpropParamState;
  static void options(Options& o, const auto& option) {
    option("lr", o.lr());
    option("alpha", o.alpha());
    option("eps", o.eps());
    option("weight_decay", o.weight_decay());
    option("momentum", o.momentum());
    option("centered", o.centered());
  }
  static void moments(State& s, const Options& o, const auto& moment) {
    moment("square_avg", s.square_avg(), true);
    moment("momentum_buffer", s.momentum_buffer(), o.momentum() > 0);
    moment("grad_avg", s.grad_avg(), o.centered());
  }
};

struct Adagrad {
  static constexpr const char* name = "Adagrad";
  using Options = optim::AdagradOptions;
  using State = optim::AdagradParamState;
  static void options(Options& o, const auto& option) {
    option("lr", o.lr());
    option("lr_decay", o.lr_decay());
    option("weight_decay", o.weight_decay());
    option("initial_accumulator_value", o.initial_accumulator_value());
    option("eps", o.eps());
  }
  static void moments(State& s, const Options& /*options*/, const auto& moment) {
    moment("sum", s.sum(), true);
  }
};

auto with_kind(optim::Optimizer& optimizer, const auto& action) {
  if (dynamic_cast<optim::Adam*>(&optimizer) != nullptr) return action(Adam{});
  if (dynamic_cast<optim::AdamW*>(&optimizer) != nullptr) return action(AdamW{});
  if (dynamic_cast<optim::SGD*>(&optimizer) != nullptr) return action(Sgd{});
  if (dynamic_cast<optim::RMSprop*>(&optimizer) != nullptr) return action(RmsProp{});
  if (dynamic_cast<optim::Adagrad*>(&optimizer) != nullptr) return action(Adagrad{});
  throw Error(
      "TorchState saves Adam, AdamW, SGD, RMSprop and Adagrad. Track another optimizer with save "
      "and load callbacks.");
}

template <class Kind>
Kind::Options& options_of(optim::OptimizerParamGroup& group) {
  return static_cast<Kind::Options&>(group.options());
}

template <class Kind>
Json read_options(optim::OptimizerParamGroup& group) {
  Json values;
  Kind::options(options_of<Kind>(group), [&](const char* key, auto value) { values[key] = value; });
  return values;
}

// A group that was added after the optimizer was tracked has no declaration but its present one.
template <class Kind>
Json declared_options(const OptimizerSlot& slot, std::size_t group) {
  return group < slot.declared.size() ? slot.declared[group]
                                      : read_options<Kind>(slot.optimizer.param_groups()[group]);
}

// A checkpoint does not overrule the config. An option that is declared as before goes on from its
// saved value; a changed rate keeps its decay; any other changed option takes the new value.
Json merge_options(const Json& declared_now, const Json& saved_group) {
  Json merged = declared_now;
  for (auto& [key, value] : merged.get_ref<Json::object_t&>()) {
    const Json& declared = saved_group.at("declared").at(key);
    const Json& current = saved_group.at("current").at(key);
    if (value == declared) {
      value = current;
    } else if (key == "lr" && declared != 0) {
      value = value.get<double>() * (current.get<double>() / declared.get<double>());
    }
  }
  return merged;
}

std::string position_key(std::size_t group, std::size_t index) {
  return fmt::format("{}.{}", group, index);
}

std::string key_of(const OptimizerSlot& slot, std::size_t group, std::size_t index) {
  const torch::Tensor& parameter = slot.optimizer.param_groups()[group].params()[index];
  const auto named = slot.tensor_names.find(parameter.unsafeGetTensorImpl());
  return named != slot.tensor_names.end() ? named->second : position_key(group, index);
}

// By name where both sides have one, so that the order of the parameters does not matter.
const Json& saved_parameter(const OptimizerSlot& slot, const Json& parameters, std::size_t group,
                            std::size_t index) {
  const std::string key = key_of(slot, group, index);
  const std::string position = position_key(group, index);
  const Json& in_place = parameters.at(index);
  if (key == position || in_place.at("key") == position || in_place.at("key") == key) {
    return in_place;
  }
  for (const Json& parameter : parameters) {
    if (parameter.at("key") == key) return parameter;
  }
  throw Error(fmt::format(R"("{}" did not optimise "{}" in group {})", slot.name, key, group));
}

template <class Kind>
Json save_parameter(const OptimizerSlot& slot, std::size_t group, std::size_t index,
                    NamedTensors& tensors) {
  optim::OptimizerParamGroup& members = slot.optimizer.param_groups()[group];
  const std::string key = key_of(slot, group, index);
  Json saved{{"key", key}};
  const auto found = slot.optimizer.state().find(members.params()[index].unsafeGetTensorImpl());
  if (found == slot.optimizer.state().end()) return saved;
  auto& state = static_cast<Kind::State&>(*found->second);
  if constexpr (requires { state.step(); }) saved["step"] = state.step();
  saved["moments"] = Json::array();
  Kind::moments(state, options_of<Kind>(members),
                [&](const char* moment, torch::Tensor& tensor, bool) {
                  if (!tensor.defined()) return;
                  saved["moments"].push_back(moment);
                  tensors[fmt::format("{}.{}.{}", slot.name, key, moment)] =
                      tensor.is_sparse() ? tensor.to_dense() : tensor;
                });
  return saved;
}

template <class Kind>
std::unique_ptr<optim::OptimizerParamState> load_state(const std::string& prefix, const Json& saved,
                                                       const torch::Tensor& parameter,
                                                       const typename Kind::Options& options,
                                                       const TensorArchive& archive) {
  auto state = std::make_unique<typename Kind::State>();
  if constexpr (requires { state->step(); }) state->step(saved.at("step").get<std::int64_t>());
  const auto stored = saved.at("moments").get<std::set<std::string>>();
  Kind::moments(*state, options, [&](const char* moment, torch::Tensor& tensor, bool is_needed) {
    // `*_like` gives the moment its parameter's device and memory layout.
    if (stored.contains(moment)) {
      tensor = torch::empty_like(parameter).copy_(archive.read(prefix + moment, parameter));
    } else if (is_needed) {
      tensor = torch::zeros_like(parameter);
    }
  });
  return state;
}

template <class Kind>
std::function<void()> prepare(const OptimizerSlot& slot, const Json& saved,
                              const TensorArchive& archive) {
  if (saved.at("type") != Kind::name) {
    throw Error(fmt::format("\"{}\" is {} in the checkpoint, but {} here", slot.name,
                            saved.at("type").get<std::string>(), Kind::name));
  }
  auto& groups = slot.optimizer.param_groups();
  const auto expect_count = [&](const Json& list, std::size_t here, const std::string& what) {
    if (list.size() == here) return;
    throw Error(fmt::format("\"{}\" has {} {} in the checkpoint, but {} here", slot.name,
                            list.size(), what, here));
  };
  if (saved.at("groups").size() != groups.size()) {
    throw Error(fmt::format(
        "\"{}\" has {} parameter groups in the checkpoint, but {} here. If the trainable calls "
        "add_param_group in training, call it again before track when the trial is past that point",
        slot.name, saved.at("groups").size(), groups.size()));
  }

  std::vector<typename Kind::Options> options;
  auto states = std::make_shared<std::remove_reference_t<decltype(slot.optimizer.state())>>();
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const Json& saved_group = saved.at("groups")[group];
    const Json merged = merge_options(declared_options<Kind>(slot, group), saved_group);
    Kind::options(options.emplace_back(options_of<Kind>(groups[group])),
                  [&](const char* key, auto& value) { merged.at(key).get_to(value); });

    const auto& parameters = groups[group].params();
    const Json& saved_parameters = saved_group.at("parameters");
    expect_count(saved_parameters, parameters.size(), fmt::format("parameters in group {}", group));
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const Json& entry = saved_parameter(slot, saved_parameters, group, index);
      if (!entry.contains("moments")) continue;
      const auto prefix = fmt::format("{}.{}.", slot.name, entry.at("key").get<std::string>());
      (*states)[parameters[index].unsafeGetTensorImpl()] =
          load_state<Kind>(prefix, entry, parameters[index], options.back(), archive);
    }
  }
  return [&optimizer = slot.optimizer, options, states] {
    for (std::size_t group = 0; group < options.size(); ++group) {
      options_of<Kind>(optimizer.param_groups()[group]) = options[group];
    }
    optimizer.state() = std::move(*states);
  };
}

}  // namespace

Json optimizer_options(optim::Optimizer& optimizer) {
  return with_kind(optimizer, [&]<class Kind>(Kind) {
    Json groups = Json::array();
    for (auto& group : optimizer.param_groups()) groups.push_back(read_options<Kind>(group));
    return groups;
  });
}

Json save_optimizer(const OptimizerSlot& slot, NamedTensors& tensors) {
  return with_kind(slot.optimizer, [&]<class Kind>(Kind) {
    auto& groups = slot.optimizer.param_groups();
    Json saved{{"type", Kind::name}, {"groups", Json::array()}};
    for (std::size_t group = 0; group < groups.size(); ++group) {
      Json parameters = Json::array();
      for (std::size_t index = 0; index < groups[group].params().size(); ++index) {
        parameters.push_back(save_parameter<Kind>(slot, group, index, tensors));
      }
      saved["groups"].push_back({{"declared", declared_options<Kind>(slot, group)},
                                 {"current", read_options<Kind>(groups[group])},
                                 {"parameters", parameters}});
    }
    return saved;
  });
}

std::function<void()> prepare_optimizer(const OptimizerSlot& slot, const Json& saved,
                                        const TensorArchive& archive) {
  return with_kind(slot.optimizer,
                   [&]<class Kind>(Kind) { return prepare<Kind>(slot, saved, archive); });
}

}  // namespace tune
