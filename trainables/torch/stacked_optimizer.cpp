#include "tune/stacked_optimizer.hpp"

#include <fmt/format.h>
#include <torch/torch.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <typeinfo>
#include <utility>

#include "trainables/torch/lane_tensors.hpp"

namespace tune {

namespace optim = torch::optim;
using torch::Tensor;
using Tensors = std::vector<Tensor>;

class StackedOptimizer::Rule {
 public:
  Rule() = default;
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;
  virtual ~Rule() = default;

  /// Each lane's gradient is to be divided by its row of `divisors`, unless that is undefined.
  virtual void step(const Tensor& divisors) = 0;
};

namespace {

using Lanes = std::vector<optim::Optimizer*>;

const Tensors& parameters_of(const optim::Optimizer* lane) {
  return lane->param_groups().front().params();
}

template <class Options>
const Options& options_of(const optim::Optimizer* lane) {
  return static_cast<const Options&>(lane->param_groups().front().options());
}

// A lane's state for one parameter, which is made if it has none yet.
template <class State>
State& state_of(optim::Optimizer* lane, std::size_t index) {
  auto& state = lane->state()[parameters_of(lane)[index].unsafeGetTensorImpl()];
  if (!state) state = std::make_unique<State>();
  return static_cast<State&>(*state);
}

struct Stack {
  Lanes lanes;
  const StackedOptimizer::Layout* layout;
  Tensor values;
  Tensor gradient;

  // One moment of all lanes and parameters as a matrix. Where it is undefined, it starts at 0.
  template <class State>
  [[nodiscard]] Tensor moment(Tensor& (State::*member)() noexcept) const {
    Tensor matrix = torch::zeros_like(values);
    for (std::size_t index = 0; const Tensor& view : layout->views(matrix)) {
      const Tensor zeros = view[0];
      const auto own = [&](optim::Optimizer* lane) {
        Tensor& tensor = (state_of<State>(lane, index).*member)();
        if (!tensor.defined()) tensor = zeros.detach();
        return tensor;
      };
      stack_in_place(each_of(lanes, own), view);
      ++index;
    }
    return matrix;
  }
};

// An option's value in each lane, on the device. It is sent again only when it changes.
class Column {
 public:
  const Tensor& of(std::vector<double> values, torch::Device device) {
    if (values != values_) tensor_ = lane_column(values_ = std::move(values), device);
    return tensor_;
  }

 private:
  std::vector<double> values_;
  Tensor tensor_;
};

bool has_any(const std::vector<double>& values) {
  return std::ranges::any_of(values, [](double value) { return value != 0; });
}

class SgdRule final : public StackedOptimizer::Rule {
 public:
  explicit SgdRule(Stack stack)
      : stack_(std::move(stack)),
        velocity_(stack_.moment<optim::SGDParamState>(&optim::SGDParamState::momentum_buffer)) {
    if (has_any(option([](const auto& own) { return own.dampening(); })))
      throw Error("a StackedOptimizer cannot step SGD with dampening.");
  }

  void step(const Tensor& divisors) override {
    const torch::Device device = stack_.values.device();
    const Tensor& gradient = stack_.gradient;
    if (divisors.defined()) gradient.div_(divisors);
    if (auto decay = option([](const auto& own) { return own.weight_decay(); }); has_any(decay))
      gradient.addcmul_(stack_.values, decay_.of(std::move(decay), device));
    const Tensor& momentum =
        momentum_.of(option([](const auto& own) { return own.momentum(); }), device);
    torch::addcmul_out(velocity_, gradient, velocity_, momentum);
    // Nesterov's step is the gradient plus momentum times the velocity.
    const auto along = [](const auto& own) {
      return own.lr() * (own.nesterov() ? own.momentum() : 1);
    };
    stack_.values.addcmul_(velocity_, rate_.of(option(along), device), -1);
    if (auto rate = option([](const auto& own) { return own.nesterov() ? own.lr() : 0; });
        has_any(rate))
      stack_.values.addcmul_(gradient, nesterov_rate_.of(std::move(rate), device), -1);
  }

 private:
  [[nodiscard]] std::vector<double> option(const auto& get) const {
    return each_of(stack_.lanes,
                   [&](auto* lane) -> double { return get(options_of<optim::SGDOptions>(lane)); });
  }

  Stack stack_;
  Tensor velocity_;
  Column decay_;
  Column momentum_;
  Column rate_;
  Column nesterov_rate_;
};

// libtorch's fused kernel takes one value of each option. On a CPU it is called for each lane,
// which is then one pass over memory that fits the cache. On a GPU that would be a launch for each
// lane.
template <class Options, class State>
class AdamRule final : public StackedOptimizer::Rule {
 public:
  explicit AdamRule(Stack stack)
      : stack_(std::move(stack)),
        rows_(stack_.values.unbind()),
        gradients_(stack_.gradient.unbind()),
        means_(stack_.moment<State>(&State::exp_avg).unbind()),
        squares_(stack_.moment<State>(&State::exp_avg_sq).unbind()) {
    for (optim::Optimizer* lane : stack_.lanes) {
      if (options_of<Options>(lane).amsgrad())
        throw Error("a StackedOptimizer cannot step Adam with amsgrad.");
      for (std::size_t index = 0; index < parameters_of(lane).size(); ++index)
        counts_.push_back(&state_of<State>(lane, index).step());
    }
    const auto count = [](auto* lane) {
      return static_cast<double>(state_of<State>(lane, 0).step());
    };
    steps_ = lane_column(each_of(stack_.lanes, count), stack_.values.device()).squeeze(1);
    lane_steps_ = steps_.unbind();
  }

  void step(const Tensor& divisors) override {
    for (std::int64_t* count : counts_) ++*count;
    steps_.add_(1);
    if (rows_.size() > 1 && !stack_.values.is_cpu()) {
      step_together(divisors);
      return;
    }
    for (std::int64_t lane = 0; lane < std::ssize(rows_); ++lane) {
      const auto& own = options_of<Options>(stack_.lanes[lane]);
      (is_decoupled ? fused_adamw : fused_adam)(
          rows_[lane], gradients_[lane], means_[lane], squares_[lane], {}, lane_steps_[lane],
          own.lr(), std::get<0>(own.betas()), std::get<1>(own.betas()), own.weight_decay(),
          own.eps(), /*amsgrad=*/false, /*maximize=*/false,
          divisors.defined() ? std::optional(divisors[lane]) : std::nullopt, {});
    }
  }

 private:
  static constexpr bool is_decoupled = std::same_as<Options, optim::AdamWOptions>;
  static constexpr auto fused_adam = at::_ops::_fused_adam_::call;
  static constexpr auto fused_adamw = at::_ops::_fused_adamw_::call;

  // At a rate and a decay of 1, AdamW replaces a tensor by its step. Each lane's is then scaled.
  void step_together(const Tensor& divisors) {
    const torch::Device device = stack_.values.device();
    if (!changes_.defined()) changes_ = torch::zeros_like(stack_.values);
    if (divisors.defined()) stack_.gradient.div_(divisors);
    std::vector<double> decay = option([](const Options& own) { return own.weight_decay(); });
    const bool decays = has_any(decay);
    if (decays && !is_decoupled) stack_.gradient.addcmul_(stack_.values, decay_.of(decay, device));

    std::map<std::tuple<double, double, double>, std::vector<std::int64_t>> alike;
    for (std::int64_t lane = 0; lane < std::ssize(rows_); ++lane) {
      const auto& own = options_of<Options>(stack_.lanes[lane]);
      alike[std::tuple_cat(own.betas(), std::tuple(own.eps()))].push_back(lane);
    }
    for (const auto& entry : alike) {
      const auto [beta1, beta2, eps] = entry.first;
      const auto rows = [&](const auto& all) {
        return each_of(entry.second, [&](std::int64_t lane) -> Tensor { return all[lane]; });
      };
      fused_adamw(rows(changes_), rows(gradients_), rows(means_), rows(squares_), {},
                  rows(lane_steps_), 1, beta1, beta2, 1, eps, false, false, {}, {});
    }
    if (decays && is_decoupled) changes_.addcmul_(stack_.values, decay_.of(decay, device), -1);
    stack_.values.addcmul_(changes_,
                           rate_.of(option([](const Options& own) { return own.lr(); }), device));
  }

  [[nodiscard]] std::vector<double> option(const auto& get) const {
    return each_of(stack_.lanes, [&](auto* lane) { return get(options_of<Options>(lane)); });
  }

  Stack stack_;
  Tensors rows_;
  Tensors gradients_;
  Tensors means_;
  Tensors squares_;
  // The optimizers' own counts of steps; and the same for the kernel, whole and by lane.
  std::vector<std::int64_t*> counts_;
  Tensor steps_;
  Tensors lane_steps_;
  Tensor changes_;
  Column decay_;
  Column rate_;
};

std::unique_ptr<StackedOptimizer::Rule> rule_for(Stack stack) {
  optim::Optimizer* first = stack.lanes.front();
  if (dynamic_cast<optim::Adam*>(first) != nullptr)
    return std::make_unique<AdamRule<optim::AdamOptions, optim::AdamParamState>>(std::move(stack));
  if (dynamic_cast<optim::AdamW*>(first) != nullptr) {
    return std::make_unique<AdamRule<optim::AdamWOptions, optim::AdamWParamState>>(
        std::move(stack));
  }
  if (dynamic_cast<optim::SGD*>(first) != nullptr)
    return std::make_unique<SgdRule>(std::move(stack));
  throw Error("a StackedOptimizer steps Adam, AdamW and SGD, and no other optimizer.");
}

// Those of the first lane, which every other one's must match.
const Tensors& checked_parameters(const Lanes& lanes) {
  if (lanes.empty()) throw Error("a StackedOptimizer needs at least one lane.");
  const optim::Optimizer& first = *lanes.front();
  for (const optim::Optimizer* lane : lanes) {
    if (lane->param_groups().size() != 1 || parameters_of(lane).empty())
      throw Error("a StackedOptimizer takes optimizers with one group of parameters.");
    const auto is_alike = [](const Tensor& one, const Tensor& other) {
      return one.sizes() == other.sizes();
    };
    if (typeid(*lane) != typeid(first) ||
        !std::ranges::equal(parameters_of(lane), parameters_of(&first), is_alike)) {
      throw Error(
          "the lanes of one stack differ in their optimizer's kind or their parameters' shapes. "
          "Add the hyperparameters that decide those to shared().");
    }
    for (const Tensor& parameter : parameters_of(lane)) {
      if (parameter.scalar_type() != torch::kFloat || !parameter.requires_grad())
        throw Error("a StackedOptimizer takes float32 parameters that are not frozen.");
    }
  }
  return parameters_of(&first);
}

StackedOptimizer::Layout one_after_another(const Tensors& parameters) {
  const auto shapes = each_of(parameters, [](const Tensor& each) { return each.sizes().vec(); });
  std::int64_t size = 0;
  for (const Tensor& parameter : parameters) size += parameter.numel();
  return {.size = size, .views = [shapes](const Tensor& matrix) {
            Tensors views;
            for (std::int64_t at = 0; std::vector<std::int64_t> shape : shapes) {
              const std::int64_t count = c10::multiply_integers(shape);
              shape.insert(shape.begin(), matrix.size(0));
              views.push_back(matrix.narrow(1, at, count).view(shape));
              at += count;
            }
            return views;
          }};
}

}  // namespace

StackedOptimizer::StackedOptimizer(const Lanes& lanes)
    : StackedOptimizer(lanes, one_after_another(checked_parameters(lanes))) {}

StackedOptimizer::StackedOptimizer(const Lanes& lanes, const Layout& layout)
    // Each row begins on a cache line.
    : values_(torch::zeros({std::ssize(lanes), (layout.size + 15) / 16 * 16},
                           checked_parameters(lanes).front().options())),
      gradient_(torch::zeros_like(values_)),
      gradients_(layout.views(gradient_)) {
  for (const Tensor& view : layout.views(values_)) {
    const auto own = [&](auto* lane) { return parameters_of(lane)[parameters_.size()]; };
    stack_in_place(each_of(lanes, own), view);
    parameters_.push_back(view.detach().requires_grad_());
  }
  rule_ = rule_for({.lanes = lanes, .layout = &layout, .values = values_, .gradient = gradient_});
}

StackedOptimizer::~StackedOptimizer() = default;

void StackedOptimizer::clip_to(const std::vector<double>& norms) {
  if (std::ssize(norms) != values_.size(0)) throw Error("clip_to() takes a norm for each lane.");
  const auto limits = each_of(norms, [](double norm) { return norm > 0 ? norm : HUGE_VAL; });
  greatest_norms_ = has_any(norms) ? lane_column(limits, values_.device()) : Tensor();
}

void StackedOptimizer::descend(const Tensor& losses) {
  if (losses.numel() != values_.size(0)) {
    throw Error(
        fmt::format("descend() takes a loss for each of the {} lanes, but got {}. Take means "
                    "within a lane, not over lanes.",
                    values_.size(0), losses.numel()));
  }
  const Tensors found = torch::autograd::grad({losses.sum()}, parameters_, {}, std::nullopt,
                                              /*create_graph=*/false, /*allow_unused=*/true);
  for (std::size_t index = 0; index < found.size(); ++index)
    found[index].defined() ? gradients_[index].copy_(found[index]) : gradients_[index].zero_();
  step();
}

void StackedOptimizer::step() {
  const torch::NoGradGuard no_grad;
  Tensor divisors;
  if (greatest_norms_.defined()) {
    divisors = torch::linalg_vector_norm(gradient_, 2, 1, /*keepdim=*/true)
                   .div_(greatest_norms_)
                   .clamp_min_(1);
  }
  rule_->step(divisors);
}

}  // namespace tune
