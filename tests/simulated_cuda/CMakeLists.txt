# Python loads these too, and it has no sanitizer's runtime.
function(simulated_library target folder)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:--as-needed,--disable-new-dtags)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TUNE_OUTPUT_DIR}/tests/${folder})
  tune_warnings(${target})
endfunction()

find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
simulated_library(stand_in_nvml nvml nvml.cpp)
target_include_directories(stand_in_nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
set_target_properties(stand_in_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

add_custom_target(simulated_gpu)
add_dependencies(simulated_gpu stand_in_nvml)
# A libtorch that has CUDA of its own cannot take a second.
if(NOT TUNE_TORCH OR LibTorch_CUDA_LIBRARY)
  return()
endif()

simulated_library(simulated_cuda simulated_cuda
                  counts.cpp devices.cpp generator.cpp hooks.cpp kernels.cpp launch_model.cpp memory.cpp twins.cpp)
target_link_libraries(simulated_cuda PRIVATE LibTorch::LibTorch)
target_compile_definitions(simulated_cuda PRIVATE AT_PER_OPERATOR_HEADERS)
# libtorch's macros use __COUNTER__.
target_compile_options(simulated_cuda PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)

simulated_library(simulated_cuda_loader simulated_cuda loader.cpp)
target_link_libraries(simulated_cuda_loader PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(simulated_gpu simulated_cuda simulated_cuda_loader)
