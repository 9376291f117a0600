#include "trainables/torch/tensor_archive.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "tune/core/descriptor.hpp"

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

}  // namespace

void write_tensors(const std::filesystem::path& file, const NamedTensors& tensors,
                   const std::string& description) {
  safetensors::Contents contents{.tensors = {}, .description = description};
  // One copy for all tensors that are the same view of the same memory.
  std::map<View, torch::Tensor> on_host;
  for (const auto& [name, tensor] : tensors) {
    torch::Tensor& host = on_host[view_of(tensor)];
    if (!host.defined())
      host = tensor.detach().to(torch::kCPU).resolve_conj().resolve_neg().contiguous();
    contents.tensors[name] = {
        .dtype = dtype_of(host, name),
        .shape = host.sizes().vec(),
        .bytes = {static_cast<const char*>(host.const_data_ptr()), host.nbytes()}};
  }
  safetensors::write(file, contents);
}

TensorArchive::TensorArchive(const std::filesystem::path& file) : bytes_(read_file(file)) {
  try {
    contents_ = safetensors::parse(bytes_);
  } catch (const Error& error) {
    throw Error(fmt::format("the file is damaged: {}", error.what()));
  }
}

torch::Tensor TensorArchive::read(const std::string& name, const torch::Tensor& like) const {
  if (!holds(name)) throw Error(fmt::format("it has no tensor \"{}\"", name));
  const safetensors::Tensor& saved = contents_.tensors.at(name);
  if (like.defined() &&
      (like.sizes().vec() != saved.shape || dtype_of(like, name) != saved.dtype)) {
    throw Error(fmt::format("\"{}\" is {} [{}] in the checkpoint, but {} [{}] here", name,
                            saved.dtype, fmt::join(saved.shape, ", "), dtype_of(like, name),
                            fmt::join(like.sizes().vec(), ", ")));
  }
  const Type type = std::ranges::find(dtypes, saved.dtype, &Dtype::second)->first;
  torch::Tensor host = torch::empty(saved.shape, torch::TensorOptions(type));
  std::ranges::copy(saved.bytes, static_cast<char*>(host.data_ptr()));
  return host;
}

}  // namespace tune
