#include "tests/trainables/learner.hpp"
#include "tune/core/descriptor.hpp"

// libtorch has a CHECK of its own.
#undef CHECK
#include "tests/fixtures.hpp"

using namespace tune;
using test::Learner;

namespace {

void check_move(torch::Device from, torch::Device to) {
  for (const std::string kind : test::optimizer_kinds) {
    CAPTURE(kind);
    const test::Scratch scratch;
    Learner sender(kind, from);
    for (int i = 0; i < 3; ++i) sender.step();
    sender.state().save(scratch / "sent");
    sender.step();

    Learner receiver(kind, to);
    receiver.state().load(scratch / "sent");
    receiver.state().save(scratch / "received");
    CHECK(read_file(scratch / "sent/state.safetensors") ==
          read_file(scratch / "received/state.safetensors"));
    CHECK(receiver.step().device() == to);
    CHECK(receiver.weights().allclose(sender.weights(), 1e-3, 1e-4));
  }
}

torch::Device first_gpu() { return {torch::kCUDA, 0}; }

}  // namespace

// test_gpu_checkpoints.py runs this suite, on a real GPU or a simulated one.
TEST_SUITE("gpu" * doctest::skip()) {
  TEST_CASE("a checkpoint goes from one GPU to another, or to the same if there is but one") {
    check_move(first_gpu(),
               {torch::kCUDA, static_cast<c10::DeviceIndex>(torch::cuda::device_count() - 1)});
  }

  TEST_CASE("a checkpoint goes from a GPU to the CPU") { check_move(first_gpu(), torch::kCPU); }

  TEST_CASE("a checkpoint goes from the CPU to a GPU") { check_move(torch::kCPU, first_gpu()); }

  TEST_CASE("torch::save and torch::load keep a tensor's device, unless another is named") {
    const test::Scratch scratch;
    const torch::Tensor saved = torch::arange(6.0, first_gpu());
    torch::save(saved, scratch / "file");
    torch::Tensor same;
    torch::Tensor on_host;
    torch::load(same, scratch / "file");
    torch::load(on_host, scratch / "file", torch::Device(torch::kCPU));
    CHECK(same.equal(saved));
    CHECK(on_host.equal(saved.cpu()));
  }

  TEST_CASE("a CUDA tensor is a metric") {
    CHECK(Metrics{{"hits", torch::full({}, 3, first_gpu())}}.json().at("hits") == 3);
    CHECK(Metrics{{"loss", torch::full({1}, 0.5, first_gpu())}}.json().at("loss") == 0.5);
  }
}
