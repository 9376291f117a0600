#include <torch/torch.h>

#include <algorithm>
#include <array>

#include "trainables/rl/action_distribution.hpp"
#include "trainables/rl/agent.hpp"
#include "trainables/rl/networks.hpp"
#include "tune/torch.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;
using Tensors = std::vector<Tensor>;

struct Actor : torch::nn::Module {
  Actor(const ActionSpace& actions, const MlpShape& shape) {
    if (const auto* box = std::get_if<Box>(&actions)) {
      scale = register_module("action", std::make_shared<ActionScale>(*box));
      register_parameter("log_deviation", torch::zeros({shape.sizes.back()}));
    }
    register_module("net", std::make_shared<Mlp>(shape))->make_orthogonal(0.01);
  }

  std::shared_ptr<ActionScale> scale;
};

// The network learns the value of a state in units that follow the returns (van Hasselt et al.
// 2016), so that one rate suits every reward scale and discount.
struct Critic : torch::nn::Module {
  explicit Critic(const MlpShape& shape)
      : mean(register_buffer("mean", torch::zeros({}))),
        deviation(register_buffer("deviation", torch::ones({}))) {
    register_module("net", std::make_shared<Mlp>(shape))->make_orthogonal(1);
  }

  Tensor mean;
  Tensor deviation;
};

struct PpoAgent final : Agent {
  static std::vector<std::string> shared() {
    return shared_with({"minibatch_size", "num_epochs", "num_envs_per_env_runner"});
  }
  static void step(std::span<PpoAgent* const> agents);

  PpoAgent(Trial& trial, const Environments& environments)
      : Agent(trial, environments,
              {"lambda", "clip_param", "entropy_coeff", "vf_loss_coeff", "grad_clip",
               "minibatch_size", "num_epochs", "num_envs_per_env_runner"},
              trial.config().get<std::int64_t>("num_envs_per_env_runner", 8, 1, 100'000),
              {trial.config(), 64, "tanh"}),
        tracked(
            trial.track("model", TorchState(optimizer).add("actor", actor).add("critic", critic))) {
    if (actor.scale) actor.scale->fit(std::get<Box>(runner().actions()));
  }

  [[nodiscard]] std::size_t most_at_once() const override {
    return shape.best_stack(torch_device(), 2, std::min(minibatch_size, batch_size));
  }

  [[nodiscard]] std::int64_t outputs() const {
    const auto* discrete = std::get_if<Discrete>(&runner().actions());
    return discrete != nullptr ? discrete->count : runner().sizes().action;
  }

  double lambda = config().get<double>("lambda", 0.95, 0, 1);
  double clip = config().get<double>("clip_param", 0.2, 0, plenty);
  double entropy_coeff = config().get<double>("entropy_coeff", 0, 0, plenty);
  double vf_loss_coeff = config().get<double>("vf_loss_coeff", 0.5, 0, plenty);
  double grad_clip = config().get<double>("grad_clip", 0.5, 0, plenty);
  std::int64_t batch_size = config().get<std::int64_t>("train_batch_size", 4000, 1, plenty);
  std::int64_t minibatch_size = config().get<std::int64_t>("minibatch_size", 128, 1, plenty);
  std::int64_t epochs = config().get<std::int64_t>("num_epochs", 10, 1, plenty);
  MlpShape shape = hidden().between(runner().sizes().observation, outputs());
  Actor actor{runner().actions(), shape};
  Critic critic{hidden().between(runner().sizes().observation, 1)};
  torch::optim::Adam optimizer{parameters_on(torch_device(), {&actor, &critic}),
                               config().get<double>("lr", 3e-4, 0, plenty)};
  Tracked tracked;
};

// A lane's row has two halves of one shape, so that its actor and its critic take one pass. The
// critic uses only its first output, and the actor's half ends in its log-deviations, if it has
// any.
StackedOptimizer::Layout layout_of(const MlpShape& shape, bool is_gaussian) {
  const std::int64_t outputs = shape.sizes.back();
  return {.size = 2 * (shape.size() + ((outputs + 15) / 16 * 16)),
          .views = [=](const Tensor& matrix) {
            const Tensors halves = matrix.chunk(2, 1);
            Tensors views = shape.parameters(halves[0]);
            if (is_gaussian)
              views.insert(views.begin(), halves[0].narrow(1, shape.size(), outputs));
            std::ranges::copy(shape.parameters(halves[1]), std::back_inserter(views));
            for (Tensor& of_output : std::span(views).last(2))
              of_output = of_output.narrow(1, 0, 1);
            return views;
          }};
}

// One iteration of a stack. Tensors have the shape [lanes, size, samples].
class PpoStack {
 public:
  explicit PpoStack(std::span<PpoAgent* const> agents)
      : agents_(agents),
        first_(agents.front()),
        optimizer_(
            each_of(agents,
                    [](PpoAgent* agent) -> torch::optim::Optimizer* { return &agent->optimizer; }),
            layout_of(first_->shape, first_->actor.scale != nullptr)),
        pairs_(first_->shape, halves(optimizer_.values()).flatten(0, 1),
               halves(optimizer_.gradient()).flatten(0, 1)) {
    optimizer_.clip_to(each_of(agents, &PpoAgent::grad_clip));
    const bool wants_entropy = std::ranges::max(each_of(agents, &PpoAgent::entropy_coeff)) > 0;
    const Tensor entropy_coeff =
        wants_entropy ? lane_factor(agents, &PpoAgent::entropy_coeff) : Tensor();
    const auto deviations = [this](const Tensor& matrix) {
      return matrix.narrow(1, first_->shape.size(), first_->outputs()).unsqueeze(2);
    };
    distribution_ = first_->actor.scale ? gaussian(deviations(optimizer_.values()),
                                                   deviations(optimizer_.gradient()), entropy_coeff)
                                        : categorical(entropy_coeff);
  }

  void iterate() {
    const Tensor figures = learn(prepare(collect())).cpu();
    for (std::int64_t lane = 0; lane < std::ssize(agents_); ++lane) {
      StackedMlp actor(first_->shape, optimizer_.values().narrow(0, lane, 1));
      agents_[lane]->conclude(
          {{"policy_loss", figures[lane][0]},
           {"vf_loss", figures[lane][1]},
           {"entropy", figures[lane][2]},
           {"lr", agents_[lane]->optimizer.param_groups().front().options().get_lr()}},
          [&](const Tensor& inputs) { return distribution_->likeliest(actor.forward(inputs)); });
    }
  }

 private:
  // What is known of each sample. Its loss is the greater of `weights` times its ratio of
  // probabilities, and `floors`, where that ratio is clipped.
  enum Part : std::uint8_t { inputs, actions, logarithms, weights, floors, returns };

  static Tensor halves(const Tensor& matrix) { return matrix.unflatten(1, {2, -1}); }
  static Tensor with_ones(const Tensor& observations) {
    return torch::constant_pad_nd(observations, {0, 0, 1, 0}, 1);
  }

  Transitions collect() {
    const torch::Device device = first_->torch_device();
    const std::int64_t count = first_->batch_size;
    const auto environments = each_of(agents_, &Agent::environments);
    auto rollout = device.is_cpu() ? nullptr : device_rollout(environments, device, count, random_);
    if (!rollout) rollout = host_rollout(environments, device);

    const Tensor noise =
        distribution_->noise(random_, {first_->outputs(), count + first_->runner().copies()});
    StackedMlp actors(first_->shape, optimizer_.values());
    std::int64_t used = 0;
    const Tensor rows = rollout->collect(count, [&](const Tensor& seen) {
      used += seen.size(2);
      return distribution_->sample(actors.forward(seen), noise.slice(2, used - seen.size(2), used));
    });
    rollout->finish();
    return {send_to(device, rows), first_->runner().sizes()};
  }

  // The outputs of half `which` of each lane. A CPU takes as many samples at a time as fit its
  // cache.
  Tensor outputs_of(std::int64_t which, const Tensor& seen) {
    StackedMlp network(first_->shape, halves(optimizer_.values()).select(1, which));
    Tensors parts;
    for (const Tensor& part : seen.split(seen.is_cpu() ? 256 : seen.size(2), 2))
      parts.push_back(network.forward(part).clone());
    return torch::cat(parts, 2);
  }

  Tensors prepare(const Transitions& steps) {
    const Tensor seen = with_ones(steps.observations());
    const auto value_of = [&](const Tensor& states) {
      return torch::addcmul(mean_, outputs_of(1, states).narrow(1, 0, 1), deviation_);
    };
    const Tensor gamma = lane_factor(agents_, &Agent::gamma);
    const Tensor values = value_of(seen);
    const Tensor errors =
        steps.bootstrap(value_of(with_ones(steps.next_observations())), gamma) - values;
    const Tensor gains = estimate_advantages(
        errors.contiguous(), steps.goes_on() * (gamma * lane_factor(agents_, &PpoAgent::lambda)),
        first_->runner().copies());
    const Tensor advantages =
        (gains - gains.mean(2, true)) / (gains.std(2, /*unbiased=*/false, /*keepdim=*/true) + 1e-8);

    const Tensor taken = steps.actions().contiguous();
    const Tensor selector = distribution_->selector(taken, first_->outputs());
    const Tensor bounds = (advantages.sign() * lane_factor(agents_, &PpoAgent::clip)) + 1;
    return {seen,
            taken,
            (distribution_->logarithms(outputs_of(0, seen), taken) * selector).sum(1, true),
            selector * -advantages,
            selector * -advantages * bounds,
            adopt_units_of(values + gains)};
  }

  // Moves the critics' units towards those of `totals`, leaving every value as it was, and returns
  // those in the new units.
  Tensor adopt_units_of(const Tensor& totals) {
    constexpr double remembered_steps = 1000;
    const auto count = static_cast<double>(totals.size(2));
    const double weight = count / (count + remembered_steps);
    const Tensor mean = torch::lerp(mean_, totals.mean(2, true), weight);
    const Tensor deviation =
        torch::lerp(deviation_, (totals - mean).square().mean(2, true).sqrt(), weight)
            .clamp_min(1e-4);
    const Tensor output =
        first_->shape.layers(halves(optimizer_.values()).select(1, 1)).back().narrow(1, 0, 1);
    output.mul_(deviation_ / deviation).narrow(2, 0, 1).add_((mean_ - mean) / deviation);
    mean_.copy_(mean);
    deviation_.copy_(deviation);
    return (totals - mean) / deviation;
  }

  // Returns each lane's policy loss, value loss and entropy, as means over the last epoch.
  Tensor learn(const Tensors& parts) {
    const Tensor table = torch::cat(parts, 1);
    const auto sizes = each_of(parts, [](const Tensor& part) { return part.size(1); });
    const std::int64_t count = first_->batch_size;
    // Minibatches of about equal size: a small rest would take a whole step on a few samples.
    const std::int64_t minibatches = (count + first_->minibatch_size - 1) / first_->minibatch_size;
    Tensors figures;
    for (std::int64_t epoch = 1; epoch <= first_->epochs; ++epoch) {
      Tensors shuffled = table.gather(2, random_.permutation(count).unsqueeze(1).expand_as(table))
                             .split_with_sizes(sizes, 1);
      shuffled[inputs] =
          shuffled[inputs].unsqueeze(1).expand({-1, 2, -1, -1}).contiguous().flatten(0, 1);
      const auto pieces =
          each_of(shuffled, [&](const Tensor& part) { return part.tensor_split(minibatches, 2); });
      for (std::int64_t index = 0; index < minibatches; ++index) {
        update(each_of(pieces, [&](const Tensors& part) { return part[index]; }),
               epoch == first_->epochs ? &figures : nullptr);
      }
    }
    return torch::cat(figures, 2).mean(2);
  }

  void update(const Tensors& batch, Tensors* figures) {
    const std::int64_t samples = batch[inputs].size(2);
    const Tensor outputs = pairs_.forward(batch[inputs]).unflatten(0, {-1, 2});
    const Tensor values = outputs.select(1, 1).narrow(1, 0, 1);
    const Tensor now = distribution_->logarithms(outputs.select(1, 0), batch[actions]);
    const Tensor unclipped = (now - batch[logarithms]).exp_().mul_(batch[weights]);
    const Tensor errors = values - batch[returns];
    if (figures != nullptr) {
      figures->push_back(torch::cat({torch::maximum(unclipped, batch[floors]).sum(1, true),
                                     errors.square(), distribution_->entropy().expand_as(errors)},
                                    1));
    }

    Flow& flow = flow_for(samples);
    distribution_->backward(unclipped.mul_(unclipped > batch[floors]), flow.of_actors);
    torch::mul_out(flow.of_critics, errors, value_slope_);
    pairs_.backward(flow.whole, 1.0 / static_cast<double>(samples));
    optimizer_.step();
  }

  // The gradient at the pairs' outputs. It stays 0 at those that a critic does not use.
  struct Flow {
    Tensor whole;
    Tensor of_actors;
    Tensor of_critics;
  };

  Flow& flow_for(std::int64_t samples) {
    Flow& flow = flows_[samples];
    if (flow.whole.defined()) return flow;
    const Tensor all = mean_.new_zeros({std::ssize(agents_), 2, first_->outputs(), samples});
    return flow = {.whole = all.flatten(0, 1),
                   .of_actors = all.select(1, 0),
                   .of_critics = all.select(1, 1).narrow(1, 0, 1)};
  }

  std::span<PpoAgent* const> agents_;
  PpoAgent* first_;
  StackedOptimizer optimizer_;
  StackedMlp pairs_;
  std::unique_ptr<ActionDistribution> distribution_;
  LaneRandom random_ = random_of(agents_);
  Tensor mean_ = stack_in_place(each_of(agents_, [](PpoAgent* agent) {
                   return agent->critic.mean;
                 })).view({-1, 1, 1});
  Tensor deviation_ = stack_in_place(each_of(agents_, [](PpoAgent* agent) {
                        return agent->critic.deviation;
                      })).view({-1, 1, 1});
  Tensor value_slope_ =
      lane_factor(agents_, [](PpoAgent* agent) { return 2 * agent->vf_loss_coeff; });
  std::map<std::int64_t, Flow> flows_;
};

void PpoAgent::step(std::span<PpoAgent* const> agents) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  PpoStack(agents).iterate();
}

}  // namespace

TrainFunction ppo(const Environments& environments) { return stacked<PpoAgent>(environments); }

}  // namespace tune::rl
