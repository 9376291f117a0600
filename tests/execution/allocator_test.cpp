#include "tune/execution/pool/allocator.hpp"

#include "tests/fixtures.hpp"
#include "tune/execution/pool/error_text.hpp"
#include "tune/execution/pool/leak_watch.hpp"

using namespace tune;
using doctest::Contains;

namespace {

constexpr std::int64_t gib = std::int64_t{1} << 30U;

Capacity two_cards() {
  return {{.cpu = 1000 * whole_share,
           .gpus = {{.id = "a", .bytes = 16 * gib}, {.id = "b", .bytes = 32 * gib}}}};
}

}  // namespace

TEST_CASE("n shares of 1/n fill a device exactly") {
  for (int n = 1; n <= 200; ++n) {
    CHECK(count_slots(two_cards(), {.gpu = to_share(1.0 / n)}, 1000) == 2 * n);
  }
  CHECK(count_slots(two_cards(), {.gpu = to_share(0.34)}, 1000) == 4);
  CHECK(count_slots({{.cpu = to_share(0.3)}}, {.cpu = to_share(0.1)}, 1000) == 3);
}

TEST_CASE("shares spread over the least loaded devices, and never straddle two") {
  Allocator allocator(two_cards());
  const Resources request{.gpu = to_share(0.4)};
  std::string order;
  while (const auto placement = allocator.find(request)) {
    allocator.take(*placement);
    order += allocator.visible_devices(*placement, 0).at(0);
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

TEST_CASE("each process's CUDA context counts beside the memory that it asks for") {
  const Capacity card{{.cpu = 99 * whole_share, .gpus = {{.id = "a", .bytes = 16'000'000'000}}}};
  CHECK(count_slots(card, {.gpu_bytes = 4'000'000'000}, 99) == 3);
  CHECK(count_slots(card, {.gpu_bytes = 3'500'000'000}, 99) == 4);
  CHECK(count_slots(card, {.gpu_bytes = 16'000'000'000}, 99) == 1);
}

TEST_CASE("an exclusive card takes one process, and an MPS server 48") {
  const auto slots = [](GpuSharing sharing) {
    const Capacity card{{.cpu = 999 * whole_share, .gpus = {{.id = "a", .sharing = sharing}}}};
    return count_slots(card, {.gpu = to_share(0.01)}, 999);
  };
  CHECK(slots(GpuSharing::time_sliced) == 100);
  CHECK(slots(GpuSharing::exclusive) == 1);
  CHECK(slots(GpuSharing::mps) == 48);
}

TEST_CASE("a request that can never fit shows what is asked beside what is present") {
  const auto refusal = [](const Resources& request) {
    return test::error_of([&] { count_slots(two_cards(), request, 1); });
  };
  CHECK(refusal({.gpu = 3 * whole_share}) == Contains("asks for 3 GPUs, but this run has 2"));
  CHECK(refusal({.gpu_bytes = 40'000'000'000}) ==
        Contains("40 GB of one GPU, but the largest has 34.4 GB"));
}

TEST_CASE("single workers spread over the nodes, and a group keeps together where it can") {
  Allocator allocator({{.cpu = 4 * whole_share}, {.cpu = 4 * whole_share}});
  const auto nodes_for = [&](std::int64_t workers) {
    std::string nodes;
    const auto placements = allocator.find({.workers = workers}).value_or(std::vector<Placement>());
    for (const Placement& placement : placements) nodes += std::to_string(placement.node);
    allocator.take(placements);
    return nodes;
  };
  CHECK(nodes_for(1) == "0");
  CHECK(nodes_for(2) == "11");
  CHECK(nodes_for(6).empty());
  CHECK(nodes_for(4) == "0001");
  allocator.give_up(1);
  CHECK(nodes_for(1).empty());
  CHECK(allocator.slots_for({.workers = 2}, 100) == 2);
}

TEST_CASE("a group's ranks on one node see each other's GPUs, in their order") {
  Allocator allocator({two_cards().front(), two_cards().front()});
  const auto placements = allocator.find({.gpu = whole_share, .workers = 3}).value();
  CHECK(allocator.visible_devices(placements, 1) == std::vector<std::string>{"a", "b"});
  CHECK(allocator.visible_devices(placements, 2) == std::vector<std::string>{"a"});
  CHECK(allocator.enlarged({.gpu = to_share(0.5), .workers = 4}, 1).gpu == whole_share);
  CHECK(allocator.enlarged({.gpu = to_share(0.5), .workers = 5}, 1).gpu == to_share(0.5));
  CHECK(test::error_of([] { count_slots(two_cards(), {.gpu = whole_share, .workers = 3}, 1); }) ==
        Contains("3 workers, but this run has room for 2"));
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

TEST_CASE("a rank on a MIG instance sees no other device, and is seen by no other rank") {
  const Allocator allocator(
      {{.cpu = 9 * whole_share, .gpus = {{.id = "MIG-a"}, {.id = "MIG-b"}, {.id = "c"}}}});
  const auto placements = allocator.find({.gpu = whole_share, .workers = 3}).value();
  CHECK(allocator.visible_devices(placements, 1) == std::vector<std::string>{"MIG-b"});
  CHECK(allocator.visible_devices(placements, 2) == std::vector<std::string>{"c"});
}

TEST_CASE("running out of memory is known in the words of each CUDA library") {
  for (const char* error :
       {"CUDA out of memory. Tried", "CUDA driver error: out of memory",
        "on device 0 would exceed allowed memory. (out of memory)",
        "NCCL error: Cuda failure 'out of memory'", "NVML_SUCCESS == r INTERNAL ASSERT FAILED at",
        "Triton Error [CUDA]: out of memory",
        "CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling",
        "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying",
        "OutOfMemoryError: Out of memory allocating 4,096 bytes"}) {
    CHECK(classify_error(error) == Symptom::gpu_out_of_memory);
  }
  CHECK(classify_error("the replay buffer is out of memory") == Symptom::none);
}
