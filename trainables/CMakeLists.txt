if(TUNE_TORCH)
  find_package(LibTorch REQUIRED)
  tune_layer(torch DIRS trainables/torch HEADERS tune/stacked_optimizer.hpp tune/torch.hpp USES worker formats)
  target_include_directories(tune_torch PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/torch/include>)
  target_link_libraries(tune_torch PUBLIC LibTorch::LibTorch PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(tune_torch INTERFACE LINKER:--undefined=tune_torch_runtime)
  target_precompile_headers(tune_torch PRIVATE <torch/torch.h> <nlohmann/json.hpp> <fmt/format.h>)
  add_library(tune::torch ALIAS tune_torch)

  tune_layer(rl DIRS trainables/rl HEADERS tune/rl.hpp USES torch)
  target_include_directories(tune_rl PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/rl/include>)
  tune_precompile(tune_rl FROM torch)
  if(NOT PROJECT_IS_TOP_LEVEL)
    # Only a program that links it pays for building it.
    set_target_properties(tune_rl PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  add_library(tune::rl ALIAS tune_rl)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# A built-in trainable is a program of its name in libexec/tune, where the command finds it.
foreach(toy noop table quadratic)
  tune_engine_product(${toy} libexec/tune SOURCES toy/${toy}.cpp LINKS tune::worker)
endforeach()
if(TUNE_TORCH)
  find_package(ZLIB REQUIRED)
  tune_product(fashion_mlp libexec/tune SOURCES vision/fashion_mlp.cpp vision/idx.cpp LINKS tune::torch ZLIB::ZLIB)
  tune_precompile(fashion_mlp FROM torch)
  install(DIRECTORY ${TUNE_OUTPUT_DIR}/share/tune/fashion-mnist DESTINATION share/tune OPTIONAL)

  add_library(rl_main OBJECT rl/programs/main.cpp)
  target_link_libraries(rl_main PUBLIC tune::rl)
  tune_warnings(rl_main)
  foreach(algorithm ppo ddpg sac)
    tune_product(${algorithm} libexec/tune LINKS rl_main)
  endforeach()
endif()

# The Python side, as the command finds it.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py python/py.typed)
tune_share(. FROM ${CMAKE_CURRENT_SOURCE_DIR} FILES ${python_files})
