#include "trainables/torch/tensor_archive.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "tune/core/error.hpp"

namespace tune {
namespace {

using Type = c10::ScalarType;
using Dtype = std::pair<Type, std::string_view>;

constexpr std::array<Dtype, 16> dtypes{{{Type::Bool, "BOOL"},
                                        {Type::Byte, "U8"},
                                        {Type::Char, "I8"},
                                        {Type::Float8_e5m2, "F8_E5M2"},
                                        {Type::Float8_e4m3fn, "F8_E4M3"},
                                        {Type::Short, "I16"},
                                        {Type::UInt16, "U16"},
                                        {Type::Half, "F16"},
                                        {Type::BFloat16, "BF16"},
                                        {Type::Int, "I32"},
                                        {Type::UInt32, "U32"},
                                        {Type::Float, "F32"},
                                        {Type::Long, "I64"},
                                        {Type::UInt64, "U64"},
                                        {Type::Double, "F64"},
                                        {Type::ComplexFloat, "C64"}}};

std::string dtype_of(const torch::Tensor& tensor, const std::string& name) {
  const auto* found = std::ranges::find(dtypes, tensor.scalar_type(), &Dtype::first);
  if (found == dtypes.end()) {
    throw Error(fmt::format("\"{}\" is of type {}, which safetensors cannot hold", name,
                            c10::toString(tensor.scalar_type())));
  }
  return std::string(found->second);
}

using Extents = std::vector<std::int64_t>;
using View = std::tuple<const void*, Type, Extents, Extents, bool, bool>;

View view_of(const torch::Tensor& tensor) {
  return {tensor.const_data_ptr(), tensor.scalar_type(), tensor.sizes().vec(),
          tensor.strides().vec(),  tensor.is_conj(),     tensor.is_neg()};
}

// A copy from a GPU, or of a view, takes only a piece's memory.
void stream(const torch::Tensor& tensor, const safetensors::Sink& sink) {
  constexpr std::int64_t piece = 2 << 20;
  const auto bytes = static_cast<std::int64_t>(tensor.nbytes());
  if (bytes > piece) {
    const std::int64_t rows = std::max<std::int64_t>(piece / (bytes / tensor.size(0)), 1);
    for (const torch::Tensor& part : tensor.split(rows)) stream(rows > 1 ? part : part[0], sink);
    return;
  }
  const torch::Tensor host = tensor.to(torch::kCPU).resolve_conj().resolve_neg().contiguous();
  sink({static_cast<const char*>(host.const_data_ptr()), host.nbytes()});
}

}  // namespace

void write_tensors(const std::filesystem::path& file, const NamedTensors& tensors,
                   const std::string& description) {
  using Source = std::function<void(const safetensors::Sink&)>;
  safetensors::Contents contents{.tensors = {}, .description = description};
  // One source for all tensors that are the same view of the same memory.
  std::map<View, std::shared_ptr<const Source>> sources;
  for (const auto& [name, tensor] : tensors) {
    auto& source = sources[view_of(tensor)];
    if (!source) {
      source = std::make_shared<const Source>(
          [whole = tensor.detach()](const safetensors::Sink& sink) { stream(whole, sink); });
    }
    contents.tensors[name] = {
        .dtype = dtype_of(tensor, name), .shape = tensor.sizes().vec(), .source = source};
  }
  safetensors::write(file, contents);
}

torch::Tensor TensorArchive::read(const std::string& name, const torch::Tensor& like) const {
  if (!holds(name)) throw Error(fmt::format("it has no tensor \"{}\"", name));
  const safetensors::Tensor& saved = contents().tensors.at(name);
  if (like.defined() &&
      (like.sizes().vec() != saved.shape || dtype_of(like, name) != saved.dtype)) {
    throw Error(fmt::format("\"{}\" is {} [{}] in the checkpoint, but {} [{}] here", name,
                            saved.dtype, fmt::join(saved.shape, ", "), dtype_of(like, name),
                            fmt::join(like.sizes().vec(), ", ")));
  }
  const Type type = std::ranges::find(dtypes, saved.dtype, &Dtype::second)->first;
  if (!saved.bytes.empty() &&
      reinterpret_cast<std::uintptr_t>(saved.bytes.data()) % c10::elementSize(type) == 0) {
    // NOLINTNEXTLINE(*-const-cast): libtorch has no tensors that are read-only
    return torch::from_blob(const_cast<char*>(saved.bytes.data()), saved.shape, type);
  }
  torch::Tensor host = torch::empty(saved.shape, torch::TensorOptions(type));
  std::ranges::copy(saved.bytes, static_cast<char*>(host.data_ptr()));
  return host;
}

}  // namespace tune
