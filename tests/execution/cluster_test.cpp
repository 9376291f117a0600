#include "tests/fixtures.hpp"
#include "tune/core/random.hpp"
#include "tune/execution/slurm/allocation.hpp"
#include "tune/execution/slurm/frames.hpp"

using namespace tune;
using namespace tune::cluster;

TEST_CASE("a host list is read as Slurm writes it") {
  using Names = std::vector<std::string>;
  CHECK(expand_host_list("n1") == Names{"n1"});
  CHECK(expand_host_list("gpu[08-10,12],login") ==
        Names{"gpu08", "gpu09", "gpu10", "gpu12", "login"});
  CHECK(expand_host_list("n[9-10]") == Names{"n9", "n10"});
  CHECK(expand_host_list("r[1-2]-n[1,3]") == Names{"r1-n1", "r1-n3", "r2-n1", "r2-n3"});
  for (const char* bad : {"n[1-2", "n[2-1]", "n[a]", "n[-1]", "n[1-999999999]"})
    CHECK(test::error_of([&] { expand_host_list(bad); }) == doctest::Contains("cannot read"));
}

TEST_CASE("a list of CPU counts is read as Slurm writes it") {
  CHECK(expand_counts("72(x2),36,4(x1)") == std::vector<std::int64_t>{72, 72, 36, 4});
  CHECK(expand_counts("").empty());
}

TEST_CASE("a job's GPUs are counted by node, of every type") {
  const auto counts = gpus_by_node(
      "JobId=12 Nodes=n1 GRES=gpu:1(IDX:1)\n"
      "JobId=1 NumNodes=4 JOB_GRES=gpu:7\n"
      "  Nodes=n[1-2] CPU_IDs=0 Mem=0 GRES=gpu:a100:2(IDX:0,2),mps:50(IDX:0),gpu:1g.5gb:1(IDX:3)\n"
      "  Nodes=n3 CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)\n  Nodes=n4 CPU_IDs=0 Mem=0 GRES=\n",
      "1");
  CHECK(counts == std::map<std::string, std::int64_t>{{"n1", 3}, {"n2", 3}, {"n3", 1}});
}

TEST_CASE("frames of any bytes come out as they went in, however they are cut") {
  Random random(0);
  std::vector<std::string> sent(200);
  std::string stream;
  for (std::int64_t id = 0; std::string& payload : sent) {
    for (auto size = random.below(12); size > 0; --size)
      payload += std::string_view("\n: 1\0\xff", 6)[random.below(6)];
    append_frame(stream, {.kind = Kind::output, .id = id++, .payload = payload});
  }
  FrameReader reader;
  std::vector<std::string> received;
  for (std::size_t at = 0, size = 0; at < stream.size(); at += size) {
    size = 1 + random.below(30);
    reader.append(stream.substr(at, size));
    while (const auto frame = reader.next()) {
      CHECK(frame->id == std::ssize(received));
      received.emplace_back(frame->payload);
    }
  }
  CHECK(received == sent);
  reader.append("slurmstepd: error\n");
  CHECK(test::error_of([&] { reader.next(); }) == doctest::Contains("no frame"));
}
