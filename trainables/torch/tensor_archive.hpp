#pragma once

#include <torch/types.h>

#include <filesystem>
#include <map>
#include <string>

#include "tune/formats/safetensors.hpp"

namespace tune {

using NamedTensors = std::map<std::string, torch::Tensor>;

/// Writes tensors from any device as host bytes.
void write_tensors(const std::filesystem::path& file, const NamedTensors& tensors,
                   const std::string& description);

/// A safetensors file that gives libtorch's tensors.
class TensorArchive : public safetensors::File {
 public:
  using File::File;

  [[nodiscard]] bool holds(const std::string& name) const {
    return contents().tensors.contains(name);
  }

  /// The tensor on the host, to copy from while this lives: it is a view of the mapped file. If
  /// `like` is defined, it must have that shape and dtype.
  [[nodiscard]] torch::Tensor read(const std::string& name, const torch::Tensor& like) const;
};

}  // namespace tune
