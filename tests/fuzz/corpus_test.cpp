#include <doctest/doctest.h>

#include <filesystem>

#include "tests/fuzz/targets.hpp"
#include "tune/core/descriptor.hpp"

// The corpus holds the fuzzers' starting points and whatever they have found. A file is named
// good_… or bad_… by what its reader should make of it.
TEST_CASE("each reader takes or refuses its corpus as the files' names say") {
  for (const auto& [name, target] : tune::fuzz::targets()) {
    int files = 0;
    for (const auto& entry :
         std::filesystem::directory_iterator(std::filesystem::path(TUNE_CORPUS) / name)) {
      const std::string file = entry.path();
      CAPTURE(file);
      CHECK(target(tune::read_file(file)) == entry.path().filename().string().starts_with("good_"));
      ++files;
    }
    CHECK(files >= 2);
  }
}
