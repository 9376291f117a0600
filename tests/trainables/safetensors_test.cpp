#include "tune/formats/safetensors.hpp"

#include "tests/fixtures.hpp"
#include "tune/core/descriptor.hpp"

using namespace tune;

namespace {

std::string sample_file() {
  const test::Scratch scratch;
  safetensors::write(scratch / "file",
                     {.tensors = {{"a", {.dtype = "U8", .shape = {3}, .bytes = "xyz"}},
                                  {"b", {.dtype = "F64", .shape = {}, .bytes = "12345678"}},
                                  {"c", {.dtype = "F32", .shape = {0, 2}, .bytes = ""}}},
                      .description = "about"});
  return read_file(scratch / "file");
}

bool is_refused_or_same(const std::string& bytes) {
  try {
    const auto contents = safetensors::parse(bytes);
    return contents.description == "about" && contents.tensors.size() == 3 &&
           contents.tensors.at("a").bytes == "xyz" && contents.tensors.at("b").bytes == "12345678";
  } catch (const Error&) {
    return true;
  }
}

}  // namespace

TEST_CASE("tensors read back, and each is aligned in the file") {
  const std::string bytes = sample_file();
  const auto contents = safetensors::parse(bytes);
  CHECK(std::string(contents.tensors.at("a").bytes) == "xyz");
  CHECK((contents.tensors.at("b").bytes.begin() - std::string_view(bytes).begin()) % 8 == 0);
  CHECK(contents.tensors.at("c").shape == std::vector<std::int64_t>{0, 2});
}

TEST_CASE("tied tensors are stored once, and read back under each name") {
  const test::Scratch scratch;
  const safetensors::Tensor tied{.dtype = "U8", .shape = {6}, .bytes = "shared"};
  safetensors::write(scratch / "file",
                     {.tensors = {{"decoder", tied}, {"embedding", tied}}, .description = "about"});
  const std::string bytes = read_file(scratch / "file");
  CHECK(bytes.find("shared") == bytes.rfind("shared"));
  CHECK(std::string(safetensors::parse(bytes).tensors.at("embedding").bytes) == "shared");
}

TEST_CASE("no cut and no flipped bit gives other contents in silence") {
  const std::string whole = sample_file();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    REQUIRE_THROWS_AS(safetensors::parse(whole.substr(0, at)), Error);
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(static_cast<unsigned>(bytes[at]) ^ (1U << bit));
      REQUIRE(is_refused_or_same(bytes));
    }
  }
}
