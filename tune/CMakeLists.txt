# The worker's side needs only nlohmann/json and fmt.
tune_require(nlohmann_json 3.11)
tune_require(fmt 9)

tune_layer(core DIRS tune/core)
target_include_directories(tune_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/tune>)
target_link_libraries(tune_core PUBLIC nlohmann_json::nlohmann_json fmt::fmt)
# Training code starts threads, and before glibc 2.34 that needs a library.
target_link_options(tune_core INTERFACE -pthread)
target_compile_features(tune_core PUBLIC cxx_std_20)
target_precompile_headers(tune_core PRIVATE
  <nlohmann/json.hpp> <fmt/format.h> <filesystem> <set> <variant>)

# Every result passes through the JSON lexer. Inlining that saves 6% of the controller's instructions.
set_source_files_properties(core/json_text.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:Clang>:-mllvm;-inline-threshold=1500>")

tune_layer(protocol DIRS tune/protocol USES core)
tune_layer(worker DIRS tune/worker HEADERS tune/worker.hpp USES protocol)
tune_layer(formats DIRS tune/formats USES core)
tune_precompile(tune_protocol tune_worker tune_formats)
add_library(tune::worker ALIAS tune_worker)

if(NOT TUNE_ENGINE)
  return()
endif()

# The C++ libraries are only headers, so that the programs can be linked statically for the wheel.
find_path(BOOST_INCLUDE_DIR boost/process/v1/search_path.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
include_directories(SYSTEM ${BOOST_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR} ${NVML_INCLUDE_DIR})

tune_layer(store DIRS tune/store USES core)
target_link_libraries(tune_store PUBLIC ZLIB::ZLIB)

tune_layer(script DIRS tune/execution/script USES core)
tune_layer(pool DIRS tune/execution/pool USES protocol store)
tune_layer(local DIRS tune/execution/local USES pool)
target_link_libraries(tune_local PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(tune_local PRIVATE BOOST_PROCESS_USE_STD_FS)
tune_layer(slurm DIRS tune/execution/slurm USES local)

tune_layer(rerun DIRS tune/rerun USES core)
tune_layer(config DIRS tune/config USES script rerun)
tune_layer(controller DIRS tune/controller USES pool config)

tune_layer(views DIRS tune/views USES store rerun)
tune_layer(terminal DIRS tune/views/terminal USES views config)
target_link_libraries(tune_terminal PRIVATE Threads::Threads)
tune_layer(export DIRS tune/views/export USES views)
tune_layer(report DIRS tune/views/report USES views)
tune_layer(tensorboard DIRS tune/views/tensorboard USES store formats)
target_link_libraries(tune_tensorboard PRIVATE Threads::Threads)

tune_layer(run DIRS tune/commands/run HEADERS tune/engine.hpp USES controller slurm tensorboard terminal worker)
tune_layer(solo DIRS tune/commands/solo USES controller local)
tune_layer(verify DIRS tune/commands/verify USES run solo)
tune_layer(rerun_commands DIRS tune/commands/rerun USES run)
tune_layer(save DIRS tune/commands/save USES views formats local)
tune_precompile(tune_store tune_script tune_pool tune_slurm tune_config tune_controller tune_views tune_export tune_report
                tune_solo tune_verify tune_rerun tune_rerun_commands tune_save tune_run tune_terminal tune_tensorboard)
