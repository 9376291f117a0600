#include "tests/fixtures.hpp"
#include "tune/execution/local/cpus.hpp"
#include "tune/execution/local/gpus.hpp"
#include "tune/store/disk.hpp"

using namespace tune;

namespace {

std::vector<Card> cards() {
  return {{.uuid = "GPU-aa11", .model = "slow", .bytes = 16},
          {.uuid = "GPU-aa22", .model = "fast", .bytes = 32},
          {.uuid = "GPU-bb33",
           .model = "fast",
           .bytes = 40,
           .is_partitioned = true,
           .instances = {{.uuid = "MIG-c1", .path = "MIG-GPU-bb33/1/0", .bytes = 10},
                         {.uuid = "MIG-c2", .path = "MIG-GPU-bb33/2/0", .bytes = 20}}}};
}

std::string listed(const std::vector<Gpu>& gpus) {
  std::string text;
  for (const Gpu& gpu : gpus) {
    text += (text.empty() ? "" : " ") + gpu.id + ':' + std::to_string(gpu.bytes);
  }
  return text;
}

std::string visible(const char* devices) {
  return listed(visible_gpus(cards(), {.visible_devices = devices, .is_pci_order = true}));
}

}  // namespace

TEST_CASE("CUDA_VISIBLE_DEVICES is read as CUDA reads it") {
  CHECK(listed(visible_gpus(cards(), {})) == "GPU-aa11:16 GPU-aa22:32 MIG-c1:10 MIG-c2:20");
  CHECK(visible("1, 0") == "1:32 0:16");
  CHECK(visible("0,-1,1") == "0:16");
  CHECK(visible("0,7,1") == "0:16");
  CHECK(visible("0,GPU-aa22") == "0:16");
  CHECK(visible("2") == "MIG-c1:10 MIG-c2:20");
  CHECK(visible("GPU-aa2,GPU-aa11") == "GPU-aa22:32 GPU-aa11:16");
  CHECK(visible("MIG-c2,MIG-GPU-bb33/1/0") == "MIG-c2:20 MIG-c1:10");
  for (const char* none : {"", "-1", "none", "0,1,0", "GPU-aa", "GPU-ff"}) {
    CHECK(visible(none).empty());
  }
}

TEST_CASE(
    "an index into unlike cards, which CUDA may order otherwise, counts on the least memory") {
  CHECK(listed(visible_gpus(cards(), {.visible_devices = "1"})) == "1:16");
}

TEST_CASE("declared GPUs keep their ids as typed, known or not") {
  CHECK(listed(declared_gpus({"GPU-aa2", "07", "x"}, cards(), {})) == "GPU-aa2:32 07:0 x:0");
  CHECK(test::error_of([] { declared_gpus({"0", "0"}, {}, {}); }) == doctest::Contains("twice"));
}

TEST_CASE("the CPU quota is the tightest of a cgroup's and its parents'") {
  const test::Scratch root;
  const auto put = [&](const char* file, const char* text) {
    local_disk().write(root / file, text);
  };
  CHECK_FALSE(cgroup_cpu_quota(root.path()));

  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  CHECK_FALSE(cgroup_cpu_quota(root.path()));
  put("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  CHECK(cgroup_cpu_quota(root.path()) == 2.5);

  put("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/unseen\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(cgroup_cpu_quota(root.path()));
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  CHECK(cgroup_cpu_quota(root.path()) == 3);
}

TEST_CASE("a card's compute mode is honoured, and under MPS an exclusive card is shared") {
  const std::vector<Card> modes{{.uuid = "GPU-a", .is_exclusive = true},
                                {.uuid = "GPU-b", .is_prohibited = true},
                                {.uuid = "GPU-c"}};
  CHECK(listed(visible_gpus(modes, {})) == "GPU-a:0 GPU-c:0");
  CHECK(listed(visible_gpus(modes, {.visible_devices = "1,2"})) == "2:0");
  CHECK(visible_gpus(modes, {}).front().sharing == GpuSharing::exclusive);
  CHECK(declared_gpus({"0"}, modes, {}).front().sharing == GpuSharing::exclusive);
  CHECK(visible_gpus(modes, {.mps = MpsDaemon()}).front().sharing == GpuSharing::mps);
}

TEST_CASE("devices that an MPS daemon has renumbered are named by UUID") {
  const std::vector<Card> three{{.uuid = "GPU-a"}, {.uuid = "GPU-b"}, {.uuid = "GPU-c"}};
  const MpsDaemon daemon{.visible_devices = "1,2"};
  CHECK(listed(visible_gpus(three, {.mps = daemon})) == "GPU-b:0 GPU-c:0");
  CHECK(listed(visible_gpus(three, {.visible_devices = "1,2", .mps = daemon})) ==
        "GPU-b:0 GPU-c:0");
  CHECK(listed(declared_gpus({"2"}, three, {.mps = daemon})) == "GPU-c:0");
  // These can only be the daemon's own numbers.
  CHECK(listed(visible_gpus(three, {.visible_devices = "0,1", .mps = daemon})) == "0:0 1:0");
  // With cards of different models, only CUDA knows which one an index means.
  const std::vector<Card> mixed{
      {.uuid = "GPU-a", .model = "T4"}, {.uuid = "GPU-b"}, {.uuid = "GPU-c"}};
  CHECK(listed(visible_gpus(mixed, {.visible_devices = "2", .mps = daemon})) == "1:0");
}
