// The built-in trainables ppo, ddpg and sac. docs/rl.md lists their parameters.

#include <malloc.h>

#include "tune/rl.hpp"

int main(int argc, char** argv) {
  // Otherwise each step hands its tensors back to the system, and faults them in again.
  constexpr int kept_bytes = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kept_bytes);
  ::mallopt(M_TRIM_THRESHOLD, kept_bytes);

  namespace rl = tune::rl;
  const rl::Environments environments = rl::classic_control();
  return tune::serve(argc, argv,
                     {{"ppo", rl::ppo(environments)},
                      {"ddpg", rl::ddpg(environments)},
                      {"sac", rl::sac(environments)}});
}
