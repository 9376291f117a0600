# A built-in trainable is a program of its name in libexec/tune, where the command finds it.
function(tune_trainable name)
  tune_program(${name} libexec/tune ${ARGN})
  add_dependencies(products ${name})
endfunction()

tune_trainable(noop SOURCES toy/noop.cpp LINKS tune::worker)
tune_trainable(quadratic SOURCES toy/quadratic.cpp LINKS tune::worker)

if(NOT TUNE_TORCH)
  return()
endif()

find_package(LibTorch REQUIRED)
tune_layer(torch DIRS trainables/torch HEADERS tune/torch.hpp USES worker)
target_include_directories(tune_torch PUBLIC torch/include)
target_link_libraries(tune_torch PUBLIC LibTorch::LibTorch)
target_link_options(tune_torch INTERFACE LINKER:--undefined=tune_torch_runtime)
target_precompile_headers(tune_torch PRIVATE <torch/torch.h> <nlohmann/json.hpp> <fmt/format.h>)
add_library(tune::torch ALIAS tune_torch)

find_package(ZLIB REQUIRED)
tune_trainable(fashion_mlp SOURCES vision/fashion_mlp.cpp vision/idx.cpp LINKS tune::torch ZLIB::ZLIB)
target_precompile_headers(fashion_mlp REUSE_FROM tune_torch)
