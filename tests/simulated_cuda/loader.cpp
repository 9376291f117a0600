// What LD_PRELOAD names. It brings the simulation into a program that is linked with libtorch, and
// leaves the others alone: the controller and every shell would otherwise load libtorch too.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace {

[[gnu::constructor]] void load_simulation() {
  const char* library = std::getenv("SIMULATED_CUDA_LIBRARY");
  if (library == nullptr || dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  if (dlopen(library, RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    std::fprintf(stderr, "simulated cuda: %s\n", dlerror());
    std::_Exit(1);
  }
}

}  // namespace
