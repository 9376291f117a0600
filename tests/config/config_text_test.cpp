#include "tune/config/config_text.hpp"

#include "tests/fixtures.hpp"
#include "tune/config/spec.hpp"
#include "tune/core/json_text.hpp"

using namespace tune;
using doctest::Contains;

namespace {

std::string utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const unsigned unit : text) {
    bytes += static_cast<char>(is_big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(is_big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

doctest::String refusal(const std::string& text) {
  return test::error_of([&] { parse_config_text(text); });
}

}  // namespace

TEST_CASE("a config reads the same however it was typed and saved") {
  const Json expected{{"a", {1, 2}}, {"b", "é€😀 // /* # ,]\""}};
  const std::string plain = R"({"a": [1, 2], "b": "é€😀 // /* # ,]\""})";
  const std::u16string wide = uR"({"a": [1, 2], "b": "é€😀 // /* # ,]\""})";
  for (const std::string& text :
       {plain, "\xEF\xBB\xBF" + plain, utf16(u"\uFEFF" + wide, false),
        utf16(u"\uFEFF" + wide, true), utf16(wide, false),
        std::string("// it's \"one\"\r\n{\"a\": [1, /* , */ 2, ],\r\n# two\r\n") +
            R"("b": "é€😀 // /* # ,]\"", /* end */ } // no newline)"}) {
    CHECK(parse_config_text(text) == expected);
  }
  CHECK_THROWS_WITH(parse_config_text(utf16(u"\uFEFF[\"\xD800\"]", false)),
                    doctest::Contains("Save it as UTF-8"));
}

TEST_CASE("text that is not JSON is refused with its place") {
  CHECK(refusal("{\n  // a comment\n  \"a\": tru\n}") == Contains("line 4, column 0"));
  CHECK(refusal("{\"a\": 1\n \"b\": 2}") == Contains("line 2"));
  CHECK(refusal(R"({"s": [{"t": 1, "t": 2}]})") == Contains("s[0].t: repeated key"));
  CHECK(refusal("{}\n/* open") == Contains("line 2: this comment is never closed"));
  CHECK(refusal("# a sweep\ntrainable: noop\nmetric: loss\n") == Contains("looks like YAML"));
  CHECK(refusal("---\ntrainable: noop\n") == Contains("looks like YAML"));
  CHECK(refusal("[,]") == Contains("line 1"));
  CHECK(refusal(" // nothing") == Contains("empty"));
  CHECK(refusal(std::string("{} \0 more", 9)) == Contains("zero"));
}

TEST_CASE("a config may be 16 MiB long and 64 deep, and no more") {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK(parse_config_text(nested(64)).is_array());
  CHECK(refusal(nested(65)) == Contains("nested more than 64 deep"));
  CHECK(refusal(nested(1'000'000)) == Contains("nested more than 64 deep"));
  CHECK(refusal("{}" + std::string(max_config_bytes, ' ')) == Contains("16 MiB"));
}

TEST_CASE("--set takes dots, JSON values and bare words") {
  Spec spec(parse_json(R"({"scheduler": "asha", "seed": 1})"));
  for (const char* assignment :
       {"scheduler.max_t=81.0", "name=a=b", "stop.val/loss={\"below\": 1e-3}",
        "resources_per_trial.gpu=.25", "reuse_actors=false"}) {
    spec.set(assignment);
  }
  CHECK(
      to_text(spec.document()) ==
      R"({"name":"a=b","resources_per_trial":{"gpu":0.25},"reuse_actors":false,)"
      R"("scheduler":{"max_t":81.0,"type":"asha"},"seed":1,"stop":{"val/loss":{"below":0.001}}})");
  CHECK(test::error_of([&] { spec.set("seed"); }) == Contains("expected KEY=VALUE"));
  CHECK(test::error_of([&] { spec.set("seed.x=1"); }) == Contains("\"seed\" is 1, not an object"));
  CHECK(test::error_of([&] { spec.set("stop={oops"); }) == Contains("--set stop={oops: line 1"));
}
