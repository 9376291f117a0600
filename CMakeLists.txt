cmake_minimum_required(VERSION 3.22)
project(tune VERSION 0.1.0 LANGUAGES CXX)

option(TUNE_ENGINE "Build the controller and the command; they need Boost, CLI11 and zlib" ${PROJECT_IS_TOP_LEVEL})
option(TUNE_TORCH "Build TorchState and the libtorch trainables" ON)
option(TUNE_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(TUNE_OUTPUT_DIR ${PROJECT_BINARY_DIR} CACHE PATH "Where bin/, libexec/ and share/ go")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(layers)

# What tools/setup builds. Inside a user's project there are only the libraries.
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(products)
endif()

add_subdirectory(tune)
add_subdirectory(trainables)
if(TUNE_ENGINE)
  tune_layer(search DIRS search USES spec)
  tune_layer(schedulers DIRS schedulers USES search)
  tune_precompile(tune_search tune_schedulers)

  add_library(tune_all INTERFACE)
  target_link_libraries(tune_all INTERFACE tune_engine tune_schedulers)
  add_library(tune::engine ALIAS tune_all)
endif()
if(TUNE_ENGINE AND PROJECT_IS_TOP_LEVEL)
  find_package(CLI11 2.4 REQUIRED)
  file(GLOB cli_sources CONFIGURE_DEPENDS tools/cli/*.cpp)
  tune_program(tune bin SOURCES ${cli_sources} LINKS tune::engine CLI11::CLI11)
  set_source_files_properties(tools/cli/main.cpp PROPERTIES
    COMPILE_DEFINITIONS TUNE_VERSION="${PROJECT_VERSION}")
  # So that it runs from the GPU kit too, which carries its libraries.
  set_property(TARGET tune APPEND PROPERTY BUILD_RPATH $ORIGIN/../lib)
  add_dependencies(products tune)
endif()
if(TUNE_TESTS)
  add_subdirectory(tests)
endif()
