// libtorch's LR schedulers as parts of a TorchState.

#include <algorithm>
#include <cmath>
#include <vector>

#include "tune/torch.hpp"

namespace tune {
namespace {

namespace optim = torch::optim;
using Plateau = optim::ReduceLROnPlateauScheduler;

// libtorch gives these classes neither accessors nor serialisation. An explicit instantiation may
// name a private member, and here it defines `member(Tag)`, which returns the pointer to that.
template <class Tag, auto pointer>
struct Expose {
  friend constexpr auto member(Tag /*tag*/) { return pointer; }
};

// NOLINTBEGIN(*-macro-usage, *-macro-parentheses)
#define TUNE_EXPOSE(Tag, pointer)      \
  struct Tag {                         \
    friend constexpr auto member(Tag); \
  };                                   \
  template struct Expose<Tag, &pointer>;

TUNE_EXPOSE(StepCount, optim::LRScheduler::step_count_)
TUNE_EXPOSE(CurrentRates, optim::LRScheduler::get_current_lrs)
TUNE_EXPOSE(SetRates, optim::LRScheduler::set_optimizer_lrs)
TUNE_EXPOSE(StepSize, optim::StepLR::step_size_)
TUNE_EXPOSE(Gamma, optim::StepLR::gamma_)
TUNE_EXPOSE(Best, Plateau::best)
TUNE_EXPOSE(Cooldown, Plateau::cooldown_counter)
TUNE_EXPOSE(BadEpochs, Plateau::num_bad_epochs)
TUNE_EXPOSE(LastEpoch, Plateau::last_epoch)
// NOLINTEND(*-macro-usage, *-macro-parentheses)

// What a StepLR has multiplied the rate by after so many steps. Its first step never decays. Any
// other scheduler's part in the rate is unknown.
double decay_of(const optim::LRScheduler& scheduler, unsigned steps) {
  const auto* stepped = dynamic_cast<const optim::StepLR*>(&scheduler);
  if (stepped == nullptr || steps == 0) return 1;
  const unsigned drops = (steps - 1) / std::max(stepped->*member(StepSize{}), 1U);
  return std::pow(stepped->*member(Gamma{}), drops);
}

}  // namespace

TorchState::Part TorchState::scheduler_part(optim::LRScheduler& scheduler) {
  const auto get = [&scheduler] {
    const unsigned steps = scheduler.*member(StepCount{});
    return Json{{"steps", steps}, {"decay", decay_of(scheduler, steps)}};
  };
  const auto prepare = [&scheduler](const Json& saved) -> std::function<void()> {
    return [&scheduler, steps = saved.at("steps").get<unsigned>(),
            then = saved.at("decay").get<double>()] {
      scheduler.*member(StepCount{}) = steps;
      const double now = decay_of(scheduler, steps);
      if (now == then || then == 0) return;
      std::vector<double> rates = (scheduler.*member(CurrentRates{}))();
      for (double& rate : rates) rate *= now / then;
      (scheduler.*member(SetRates{}))(rates);
    };
  };
  return ValuePart{.is_scheduler = true, .get = get, .prepare = prepare};
}

TorchState::Part TorchState::scheduler_part(Plateau& scheduler) {
  const auto get = [&scheduler] {
    return Json{{"best", scheduler.*member(Best{})},
                {"cooldown", scheduler.*member(Cooldown{})},
                {"bad_epochs", scheduler.*member(BadEpochs{})},
                {"last_epoch", scheduler.*member(LastEpoch{})}};
  };
  const auto prepare = [&scheduler](const Json& saved) -> std::function<void()> {
    return
        [&scheduler, best = saved.at("best").get<float>(),
         cooldown = saved.at("cooldown").get<int>(), bad_epochs = saved.at("bad_epochs").get<int>(),
         last_epoch = saved.at("last_epoch").get<int>()] {
          scheduler.*member(Best{}) = best;
          scheduler.*member(Cooldown{}) = cooldown;
          scheduler.*member(BadEpochs{}) = bad_epochs;
          scheduler.*member(LastEpoch{}) = last_epoch;
        };
  };
  return ValuePart{.is_scheduler = true, .get = get, .prepare = prepare};
}

}  // namespace tune
