#include <cmath>

#include "tests/fixtures.hpp"
#include "tune/core/config.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/line_buffer.hpp"
#include "tune/core/random.hpp"
#include "tune/core/text.hpp"

using namespace tune;
using doctest::Contains;
using test::error_of;

TEST_CASE("a path finds nested keys, and keys that hold slashes") {
  const Json json = parse_json(R"({"a": {"b": 1, "c/d": 2}, "val/loss": 3, "e/f": {"g": 4}})");
  CHECK(*find_path(json, "a/b") == 1);
  CHECK(*find_path(json, "a/c/d") == 2);
  CHECK(*find_path(json, "val/loss") == 3);
  CHECK(*find_path(json, "e/f/g") == 4);
  CHECK(find_path(json, "a/b/c") == nullptr);
}

TEST_CASE("numbers that are not finite go through JSON as strings") {
  CHECK(to_text(from_number(std::nan(""))) == "\"NaN\"");
  CHECK(as_number(from_number(-HUGE_VAL)) == -HUGE_VAL);
  CHECK(as_number("Infinity") == HUGE_VAL);
  CHECK_FALSE(as_number("0.5"));
  CHECK_FALSE(as_number(true));
}

TEST_CASE("a config converts a value only where nothing is lost") {
  const Config config(
      parse_json(R"({"n": 3.0, "x": 0.5, "big": 1e10, "model": {"widths": [8, 16]}})"));
  CHECK(config.get<int>("n") == 3);
  CHECK(config.get<double>("n") == 3.0);
  CHECK(config.get<int>("absent", 7) == 7);
  CHECK(config.get("absent", "word") == "word");
  CHECK(config.get<Config>("model").get<std::vector<int>>("widths") == std::vector{8, 16});
  CHECK(error_of([&] { return config.get<int>("x"); }) ==
        Contains("expects a whole number, but it is 0.5"));
  CHECK(error_of([&] { return config.get<int>("big"); }) == Contains("to 2147483647"));
  CHECK(error_of([&] { return config.get<int>("model/widht"); }) ==
        Contains("Did you mean \"model/widths\"?"));
  CHECK(error_of([&] { config.allow_only({"n", "x", "bit", "model"}); }) ==
        "unknown parameter \"big\". Did you mean \"bit\"?");
}

TEST_CASE("text for a terminal has no control characters, and is cut between characters") {
  CHECK(printable("a\x1b[2J\n\xC2\x9B") == "a\\x1b[2J\\n\\u009b");
  CHECK(printable("éééé", 3) == "éé...");
  CHECK(printable("ééé", 3) == "ééé");
}

TEST_CASE("random streams are the same in every release") {
  // SplitMix64's published first value for the seed 0.
  CHECK(Random(0).bits() == 0xE220A8397B1DCDAFU);
  CHECK(Random(1).split("a").bits() != Random(1).split("b").bits());
  CHECK(Random(1).split(2).bits() != Random(2).split(1).bits());
}

TEST_CASE("lines are the same however their bytes are cut up") {
  const std::string text = "one\n\nthree and more\nrest";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    LineBuffer buffer;
    std::vector<std::string> lines;
    for (std::size_t at = 0; at < text.size(); at += size) {
      buffer.append(std::string_view(text).substr(at, size));
      while (const auto line = buffer.next()) lines.emplace_back(*line);
    }
    CHECK(lines == std::vector<std::string>{"one", "", "three and more"});
    CHECK(std::string(buffer.rest()) == "rest");
  }
}

TEST_CASE("appended JSON reads back as the same value, of the same type") {
  const Json value = parse_json(
      R"({"{": {}, "a\"b": {"c": {"é\n": "\\", "d": "{"}}, "e": [1.0, null], "f": 2.0, "g": -0.0, "h": 0.1, "i": 1e-320, "j": 1e300, "k": 18446744073709551615, "l": true})");
  std::string text = "{";
  append_text(text, value);
  CHECK(to_text(parse_json(text.substr(1))) == to_text(value));
}
