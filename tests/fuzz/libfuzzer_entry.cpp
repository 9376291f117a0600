// The environment variable FUZZ_TARGET picks the reader.

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("FUZZ_TARGET");
  static const auto target = tune::fuzz::targets().at(name != nullptr ? name : "config");
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
