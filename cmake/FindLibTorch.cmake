# Gives the target LibTorch::LibTorch: the project's own `torch` target if it has one, and otherwise
# the libtorch under CMAKE_PREFIX_PATH, which may be a conda environment or a wheel's torch folder.
#
# libtorch's own CMake package demands a CUDA compiler for a CUDA build; tune compiles no CUDA.
if(TARGET LibTorch::LibTorch)
  set(LibTorch_FOUND TRUE)
  return()
endif()
add_library(LibTorch::LibTorch INTERFACE IMPORTED GLOBAL)
if(TARGET torch)
  target_link_libraries(LibTorch::LibTorch INTERFACE torch)
  set(LibTorch_FOUND TRUE)
  return()
endif()

find_path(LibTorch_INCLUDE_DIR torch/csrc/api/include/torch/torch.h)
find_library(LibTorch_CPU_LIBRARY torch_cpu)
find_library(LibTorch_C10_LIBRARY c10)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR)

target_include_directories(LibTorch::LibTorch INTERFACE
  ${LibTorch_INCLUDE_DIR} ${LibTorch_INCLUDE_DIR}/torch/csrc/api/include)
# Its headers start threads, as in the data loader.
target_link_libraries(LibTorch::LibTorch INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY} -pthread)

# A conda libtorch needs the C++ library beside it, which may be newer than the compiler's own.
cmake_path(REPLACE_FILENAME LibTorch_CPU_LIBRARY libstdc++.so OUTPUT_VARIABLE cxx_library)
if(EXISTS ${cxx_library})
  target_link_libraries(LibTorch::LibTorch INTERFACE ${cxx_library})
endif()

# Nothing refers to the CUDA library by name: it registers its kernels as it loads.
cmake_path(REPLACE_FILENAME LibTorch_CPU_LIBRARY libtorch_cuda.so OUTPUT_VARIABLE cuda_library)
if(EXISTS ${cuda_library})
  set(LibTorch_CUDA_LIBRARY ${cuda_library})
  target_link_libraries(LibTorch::LibTorch INTERFACE
    "-Wl,--push-state,--no-as-needed,${cuda_library},--pop-state")
endif()

# libtorch is built with g++, and since version 18 clang names some of its templates differently.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  target_compile_options(LibTorch::LibTorch INTERFACE -fclang-abi-compat=17)
endif()
