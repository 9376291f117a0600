#include "schedulers/schedulers.hpp"

#include "schedulers/asha.hpp"
#include "schedulers/median.hpp"

namespace tune {

void add_schedulers(Registry& registry) {
  registry.schedulers.add("fifo",
                          [](Options&, const Problem&) { return std::make_unique<Scheduler>(); });
  registry.schedulers.add("asha", make_asha, {"AsyncHyperBand"});
  registry.schedulers.add("median", make_median_stopping, {"MedianStopping", "MedianStoppingRule"});
}

}  // namespace tune
