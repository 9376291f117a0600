#include "tune/pool/allocator.hpp"

#include "tests/fixtures.hpp"
#include "tune/pool/leak_watch.hpp"

using namespace tune;
using doctest::Contains;

namespace {

constexpr std::int64_t gib = std::int64_t{1} << 30U;

Capacity two_cards() {
  return {.cpu = 1000 * whole_share,
          .gpus = {{.id = "a", .bytes = 16 * gib}, {.id = "b", .bytes = 32 * gib}}};
}

}  // namespace

TEST_CASE("n shares of 1/n fill a device exactly") {
  for (int n = 1; n <= 200; ++n) {
    CHECK(count_slots(two_cards(), {.gpu = to_share(1.0 / n)}, 1000) == 2 * n);
  }
  CHECK(count_slots(two_cards(), {.gpu = to_share(0.34)}, 1000) == 4);
  CHECK(count_slots({.cpu = to_share(0.3)}, {.cpu = to_share(0.1)}, 1000) == 3);
}

TEST_CASE("shares spread over the least loaded devices, and never straddle two") {
  Allocator allocator(two_cards());
  const Resources request{.gpu = to_share(0.4)};
  std::string order;
  while (const auto placement = allocator.find(request)) {
    allocator.take(*placement);
    order += allocator.visible_devices(*placement);
  }
  CHECK(order == "abab");
}

TEST_CASE("a share is doubled up to one whole device") {
  const Allocator allocator(two_cards());
  CHECK(allocator.enlarged({.gpu = to_share(0.3)}, 1).gpu == to_share(0.6));
  CHECK(allocator.enlarged({.gpu = to_share(0.3)}, 5).gpu == whole_share);
  CHECK(allocator.enlarged({.gpu = 2 * whole_share}, 1).gpu == 2 * whole_share);
  CHECK(allocator.enlarged({.gpu_bytes = 12 * gib}, 2).gpu_bytes == 32 * gib);
}

TEST_CASE("a request that can never fit shows what is asked beside what is present") {
  const auto refusal = [](const Resources& request) {
    return test::error_of([&] { count_slots(two_cards(), request, 1); });
  };
  CHECK(refusal({.gpu = 3 * whole_share}) == Contains("asks for 3 GPUs, but this run has 2"));
  CHECK(refusal({.gpu_bytes = 40'000'000'000}) ==
        Contains("40 GB of one GPU, but the largest has 34.4 GB"));
}

TEST_CASE("memory that goes up and down is no leak, and memory that only goes up is") {
  const auto first_leak = [](std::initializer_list<std::int64_t> megabytes) {
    LeakWatch watch;
    int trial = 0;
    for (const std::int64_t held : megabytes) {
      if (watch.is_leaking(held * 1024 * 1024)) return trial;
      ++trial;
    }
    return -1;
  };
  CHECK(first_leak({500, 560, 510, 600, 520, 540, 560, 580, 600}) == -1);
  CHECK(first_leak({500, 510, 520, 530}) == 3);
  CHECK(first_leak({500, 800}) == 1);
}
