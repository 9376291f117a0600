// The built-in trainables ppo, ddpg and sac. docs/rl.md lists their parameters.

#include "trainables/torch/freed_memory.hpp"
#include "tune/rl.hpp"

int main(int argc, char** argv) {
  tune::keep_freed_memory();
  namespace rl = tune::rl;
  const rl::Environments environments = rl::classic_control();
  return tune::serve(argc, argv,
                     {{"ppo", rl::ppo(environments)},
                      {"ddpg", rl::ddpg(environments)},
                      {"sac", rl::sac(environments)}});
}
