#pragma once

#include <torch/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "trainables/torch/safetensors.hpp"

namespace tune {

using NamedTensors = std::map<std::string, torch::Tensor>;

/// Writes tensors from any device as host bytes.
void write_tensors(const std::filesystem::path& file, const NamedTensors& tensors,
                   const std::string& description);

/// A safetensors file that has been mapped and checked. Its Errors leave naming it to the caller.
class TensorArchive {
 public:
  explicit TensorArchive(const std::filesystem::path& file);
  TensorArchive(const TensorArchive&) = delete;
  TensorArchive& operator=(const TensorArchive&) = delete;
  ~TensorArchive() = default;

  [[nodiscard]] const safetensors::Contents& contents() const { return contents_; }
  [[nodiscard]] bool holds(const std::string& name) const {
    return contents_.tensors.contains(name);
  }

  /// The tensor on the host, to copy from while this lives: it is a view of the mapped file. If
  /// `like` is defined, it must have that shape and dtype.
  [[nodiscard]] torch::Tensor read(const std::string& name, const torch::Tensor& like) const;

 private:
  std::shared_ptr<const char> bytes_;
  safetensors::Contents contents_;
};

}  // namespace tune
