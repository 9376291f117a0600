#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// The safetensors format, without libtorch: an 8-byte length, a JSON header, then the data.

namespace tune::safetensors {

using Sink = std::function<void(std::string_view)>;

/// A view of a tensor's bytes, in row-major order.
struct Tensor {
  /// "F32", "I64" and so on.
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::string_view bytes;
  /// For writing a tensor whose bytes are not in the host's memory in that order: it passes them to
  /// its argument, piece by piece. Tensors with the same `source` are tied.
  std::shared_ptr<const std::function<void(const Sink&)>> source;
};

struct Contents {
  std::map<std::string, Tensor> tensors;
  /// What tune stores besides tensors. Empty in a file from elsewhere.
  std::string description;
  /// The same in a file that tune's Python package wrote. It is read, but never written.
  std::string python_description;
};

/// Equal contents give equal bytes. The metadata gets a checksum of all of them. Tensors that view
/// the same bytes are tied: they are stored once, and the metadata maps each further name to the
/// stored one, as in the safetensors library's own `save_model`.
void write(const std::filesystem::path& file, const Contents& contents);

/// Stores each tensor under each of its names, with nothing of tune's in the metadata.
void write_plain(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors);

/// The tensors point into `bytes`. Throws an Error that says what is wrong.
Contents parse(std::string_view bytes);

/// A file that is mapped and parsed. Its Errors leave naming it to the caller.
class File {
 public:
  explicit File(const std::filesystem::path& file);

  /// Its tensors are valid while this lives.
  [[nodiscard]] const Contents& contents() const { return contents_; }

 private:
  std::shared_ptr<const char> bytes_;
  Contents contents_;
};

}  // namespace tune::safetensors
