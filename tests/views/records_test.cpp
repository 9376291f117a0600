#include "tune/views/tensorboard/records.hpp"

#include <doctest/doctest.h>

using namespace tune;
using namespace tune::tensorboard;

TEST_CASE("an event file that is cut or corrupted at any byte keeps its whole records") {
  const std::string opening = opening_records(Config(Json{{"lr", 0.1}}), 1);
  const std::string first = result_record({.iteration = 127, .metrics = {{"loss", 1}}}, 2);
  const std::string second = result_record({.iteration = 128, .metrics = {{"loss", 2}}}, 3);
  const std::string file = opening + first + second;
  CHECK(records_up_to(file, 128) == file);
  CHECK(records_up_to(file, 127) == opening + first);
  CHECK(records_up_to(file, 126) == opening);
  for (std::size_t at = opening.size() + first.size(); at < file.size(); ++at) {
    std::string corrupted = file;
    corrupted[at] = static_cast<char>(corrupted[at] + 1);
    CHECK(records_up_to(corrupted, 128) == opening + first);
    CHECK(records_up_to(file.substr(0, at), 128) == opening + first);
  }
}
