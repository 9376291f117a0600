#include "tune/schedulers.hpp"

#include "schedulers/asha.hpp"
#include "schedulers/auto.hpp"
#include "schedulers/median.hpp"
#include "schedulers/pb2.hpp"
#include "schedulers/pbt.hpp"

namespace tune {
namespace {

// Not the base class itself, whose traits a user's scheduler inherits.
struct Fifo final : Scheduler {
  [[nodiscard]] Traits traits() const override { return {.takes_tradeoffs = true}; }
};

}  // namespace

void add_schedulers(Registry& registry) {
  registry.schedulers.add("fifo",
                          [](Options&, const Problem&) { return std::make_unique<Fifo>(); });
  registry.schedulers.add("auto", make_auto_scheduler);
  registry.schedulers.add("asha", make_asha, {"AsyncHyperBand"});
  registry.schedulers.add("median", make_median_stopping, {"MedianStopping", "MedianStoppingRule"});
  registry.schedulers.add("pbt", make_pbt, {"PopulationBasedTraining"});
  registry.schedulers.add("pb2", make_pb2);
}

}  // namespace tune
