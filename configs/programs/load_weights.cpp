// Loads the weights of `tune best --save` with libtorch and nlohmann/json alone.
// Usage: load_weights model.safetensors

#include <torch/torch.h>

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

namespace {

// The file is an 8-byte length, a JSON header of that length, and the tensors' bytes.
void load_weights(torch::nn::Module& module, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  std::int64_t length = 0;
  file.read(reinterpret_cast<char*>(&length), 8);
  std::string text(length, ' ');
  file.read(text.data(), length);
  const auto header = nlohmann::json::parse(text);
  const std::map<std::string, torch::ScalarType> types{{"F32", torch::kFloat},
                                                       {"F16", torch::kHalf},
                                                       {"BF16", torch::kBFloat16},
                                                       {"I64", torch::kLong}};

  const torch::NoGradGuard no_grad;
  auto tensors = module.named_parameters();
  tensors.update(module.named_buffers());
  for (const auto& tensor : tensors) {
    if (!tensor->defined()) continue;
    const auto& entry = header.at(tensor.key());
    const auto saved = torch::empty(entry.at("shape").get<std::vector<std::int64_t>>(),
                                    types.at(entry.at("dtype")));
    TORCH_CHECK(saved.sizes() == tensor->sizes(), tensor.key(), " has another shape in the file");
    file.seekg(8 + length + entry.at("data_offsets").at(0).get<std::int64_t>());
    file.read(static_cast<char*>(saved.data_ptr()), saved.numel() * saved.element_size());
    tensor->copy_(saved);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  namespace nn = torch::nn;
  nn::Sequential net(nn::Linear(784, 128), nn::ReLU(), nn::Dropout(), nn::Linear(128, 10));
  load_weights(*net, argc > 1 ? argv[1] : "model.safetensors");
  net->eval();
  std::cout << net->forward(torch::ones(784)).sum().item<float>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
