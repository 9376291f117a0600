#include "trainables/rl/replay_buffer.hpp"

#include <torch/torch.h>

#include <algorithm>
#include <utility>

#include "trainables/torch/lane_tensors.hpp"
#include "tune/torch.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

std::int64_t below(Random& random, std::int64_t bound) {
  return static_cast<std::int64_t>(random.below(static_cast<std::uint64_t>(bound)));
}

class HostReplay final : public Replay {
 public:
  HostReplay(std::vector<Lane> lanes, torch::Device device)
      : lanes_(std::move(lanes)), device_(device) {}

  void add(const Tensor& rows) override {
    for (std::int64_t index = 0; const Lane& lane : lanes_) lane.buffer->add(rows[index++]);
  }

  Tensor sample(std::int64_t count) override {
    const Tensor rows =
        staging_for(device_, {std::ssize(lanes_), count, lanes_.front().buffer->row_size()});
    auto* to = rows.data_ptr<float>();
    for (auto& [buffer, random, runner] : lanes_) {
      const bool is_filtered = runner != nullptr && runner->filter();
      for (std::int64_t drawn = 0; drawn < count; ++drawn) {
        float* const row = to;
        to = std::ranges::copy(buffer->row(below(random, buffer->size())), to).out;
        if (is_filtered) runner->filter_row({row, to});
      }
    }
    return send_to(device_, rows);
  }

  void finish() override {}

 private:
  std::vector<Lane> lanes_;
  torch::Device device_;
};

// Each lane's old rows end at `old_`, and the new ones follow, so nothing is ever overwritten.
class DeviceReplay final : public Replay {
 public:
  DeviceReplay(std::vector<Lane> lanes, torch::Device device, std::int64_t old, std::int64_t total)
      : lanes_(std::move(lanes)), old_(old), end_(old) {
    const Tensor rows =
        staging_for(device, {std::ssize(lanes_), old + total, lanes_.front().buffer->row_size()});
    for (std::int64_t index = 0; const Lane& lane : lanes_)
      lane.buffer->copy_to(rows[index++].slice(0, old - lane.buffer->size(), old));
    rows_ = send_to(device, rows);
  }

  void add(const Tensor& rows) override { rows_.narrow(1, end_++, 1).copy_(rows); }

  Tensor sample(std::int64_t count) override {
    const Tensor places = staging_for(rows_.device(), {std::ssize(lanes_) * count}, torch::kLong);
    auto* to = places.data_ptr<std::int64_t>();
    for (std::int64_t end = end_; auto& [buffer, random, runner] : lanes_) {
      const std::int64_t size = std::min(buffer->size() + end_ - old_, buffer->capacity());
      to = std::generate_n(to, count, [&] { return end - size + below(random, size); });
      end += rows_.size(1);
    }
    return rows_.flatten(0, 1)
        .index_select(0, send_to(rows_.device(), places))
        .unflatten(0, {-1, count});
  }

  void finish() override {
    const Tensor added = rows_.slice(1, old_, end_).cpu();
    for (std::int64_t index = 0; const Lane& lane : lanes_) lane.buffer->add(added[index++]);
  }

 private:
  std::vector<Lane> lanes_;
  std::int64_t old_;
  std::int64_t end_;
  Tensor rows_;
};

}  // namespace

ReplayBuffer::ReplayBuffer(std::int64_t capacity, Sizes sizes)
    : ring_(torch::empty({capacity, sizes.row()})) {}

std::size_t ReplayBuffer::most_on_device() const {
  constexpr std::int64_t most_floats = 250'000'000;
  return static_cast<std::size_t>(most_floats / ring_.numel());
}

std::span<float> ReplayBuffer::row(std::int64_t index) const {
  return {
      static_cast<float*>(ring_.mutable_data_ptr()) + ((oldest_ + index) % capacity() * row_size()),
      static_cast<std::size_t>(row_size())};
}

void ReplayBuffer::copy_to(const Tensor& rows) const {
  const std::int64_t until_wrap = std::min(size_, capacity() - oldest_);
  rows.slice(0, 0, until_wrap).copy_(ring_.narrow(0, oldest_, until_wrap));
  rows.slice(0, until_wrap).copy_(ring_.narrow(0, 0, size_ - until_wrap));
}

void ReplayBuffer::add(const Tensor& rows) {
  const Tensor dense = rows.contiguous();
  for (std::int64_t index = 0; index < dense.size(0); ++index) {
    std::copy_n(dense.const_data_ptr<float>() + (index * row_size()), row_size(),
                row(size_).begin());
    if (size_ < capacity()) {
      ++size_;
    } else {
      oldest_ = (oldest_ + 1) % capacity();
    }
  }
}

void ReplayBuffer::save(const std::filesystem::path& dir) const {
  Tensor rows = torch::empty({size_, row_size()});
  copy_to(rows);
  TorchState().add("transitions", rows).save(dir);
}

void ReplayBuffer::load(const std::filesystem::path& dir) {
  Tensor saved;
  TorchState().add("transitions", saved).load(dir);
  if (saved.dim() != 2 || saved.size(1) != row_size())
    throw Error("the checkpoint's replay buffer is of an environment with other sizes.");
  size_ = oldest_ = 0;
  add(saved);
}

std::unique_ptr<Replay> host_replay(std::vector<Replay::Lane> lanes, torch::Device device) {
  return std::make_unique<HostReplay>(std::move(lanes), device);
}

std::unique_ptr<Replay> device_replay(std::vector<Replay::Lane> lanes, torch::Device device,
                                      std::int64_t total) {
  const std::int64_t old =
      std::ranges::max(each_of(lanes, [](const auto& lane) { return lane.buffer->size(); }));
  return std::make_unique<DeviceReplay>(std::move(lanes), device, old, total);
}

}  // namespace tune::rl
