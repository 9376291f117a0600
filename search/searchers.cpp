#include "search/searchers.hpp"

#include "search/random.hpp"

namespace tune {

void add_searchers(Registry& registry) {
  registry.searchers.add("random", make_random_search, {"grid", "BasicVariantGenerator"});
}

}  // namespace tune
