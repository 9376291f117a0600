#include "tests/simulated_cuda/launch_model.hpp"

#include <ATen/core/Reduction.h>
#include <ATen/native/ForeachUtils.h>

#include <algorithm>
#include <array>

namespace simulated_cuda {
namespace {

bool is_one_of(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, std::string_view(name).substr(sizeof "aten::" - 1)) > 0;
}

// One launch of multi_tensor_apply takes so many tensors of each list, and 320 blocks of 65,536
// elements. The more lists it has, the fewer tensors fit into its arguments.
std::int64_t launches_to_cover(at::TensorList tensors, std::size_t lists) {
  constexpr std::array most_tensors{110, 64, 48, 36, 30};
  constexpr std::int64_t most_blocks = 320;
  constexpr std::int64_t block_size = 65536;
  std::int64_t launches = 0;
  std::int64_t blocks = 0;
  int taken = 0;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    blocks += (tensor.numel() + block_size - 1) / block_size;
    ++taken;
    if (blocks >= most_blocks) {
      launches += blocks / most_blocks;
      blocks %= most_blocks;
      taken = blocks > 0 ? 1 : 0;
    }
    if (taken == most_tensors.at(lists - 1)) {
      ++launches;
      blocks = taken = 0;
    }
  }
  return launches + (blocks > 0 ? 1 : 0);
}

}  // namespace

std::int64_t launches_of(const c10::FunctionSchema& op, Arguments arguments) {
  const std::string& name = op.name();
  if (!arguments.empty() && arguments.front().isTensor() &&
      arguments.front().toTensor().numel() == 0) {
    return 0;
  }
  // A kernel for each element's loss, and one that reduces them.
  if (is_one_of(name, {"mse_loss", "smooth_l1_loss", "huber_loss", "binary_cross_entropy"}))
    return arguments[*op.argumentIndexWithName("reduction")].toInt() == at::Reduction::None ? 1 : 2;
  // The result is first zeroed, or copied from the input.
  if (is_one_of(name, {"nll_loss_backward", "scatter", "scatter_add", "index_add", "baddbmm"}))
    return 2;
  // So is addmm's, unless cuBLASLt can add a row of biases on the way.
  if (is_one_of(name, {"addmm"})) {
    const at::Tensor& weight = arguments[2].toTensor();
    return arguments[0].toTensor().dim() == 1 && weight.size(0) > 1 && weight.size(1) > 1 ? 1 : 2;
  }
  return 1;
}

std::optional<std::int64_t> launches_over_lists(const c10::FunctionSchema& op,
                                                Arguments arguments) {
  std::vector<std::vector<at::Tensor>> lists;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isTensorList() && !arguments[i].toListRef().empty() &&
        op.arguments()[i].name() != "state_steps") {
      lists.push_back(arguments[i].toTensorVector());
    }
  }
  if (lists.empty() || !std::ranges::all_of(lists, [&](const auto& list) {
        return list.size() == lists.front().size();
      })) {
    return std::nullopt;
  }
  if (!at::native::can_use_fast_route(std::vector<at::TensorList>(lists.begin(), lists.end())))
    return std::nullopt;
  // A reduction zeroes its partial results first, and adds them up last.
  if (is_one_of(op.name(), {"_foreach_norm", "_foreach_max"}))
    return launches_to_cover(lists.front(), 1) + 2;
  return launches_to_cover(lists.front(), lists.size() + op.returns().size());
}

}  // namespace simulated_cuda
