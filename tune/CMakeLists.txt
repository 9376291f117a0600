# The worker's side needs only nlohmann/json and fmt.
tune_require(nlohmann_json 3.11)
tune_require(fmt 9)

tune_layer(core DIRS tune/core)
target_include_directories(tune_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/tune>)
target_link_libraries(tune_core PUBLIC nlohmann_json::nlohmann_json fmt::fmt)
target_compile_features(tune_core PUBLIC cxx_std_20)
target_precompile_headers(tune_core PRIVATE
  <nlohmann/json.hpp> <fmt/format.h> <filesystem> <set> <variant>)

tune_layer(protocol DIRS tune/protocol USES core)
tune_layer(worker DIRS tune/worker HEADERS tune/worker.hpp USES protocol)
tune_precompile(tune_protocol tune_worker)
add_library(tune::worker ALIAS tune_worker)

if(NOT TUNE_ENGINE)
  return()
endif()

find_package(Boost 1.88 REQUIRED CONFIG COMPONENTS process)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)

tune_layer(script DIRS tune/script USES core)
target_link_libraries(tune_script PRIVATE Boost::headers)
tune_layer(spec DIRS tune/spec USES script)
tune_layer(store DIRS tune/store USES core)
target_link_libraries(tune_store PUBLIC ZLIB::ZLIB)
tune_layer(pool DIRS tune/pool USES protocol store)
target_include_directories(tune_pool SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
target_link_libraries(tune_pool PRIVATE Boost::process Threads::Threads ${CMAKE_DL_LIBS})
# Some GPU hosts have no pidfd_open. And a child that is about to exec must not touch the loop, whose
# lock another thread may have held at the fork.
target_compile_definitions(tune_pool PRIVATE
  BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN BOOST_PROCESS_V2_DISABLE_NOTIFY_FORK)
tune_layer(controller DIRS tune/controller USES pool spec)
tune_layer(views DIRS tune/views USES spec store)
tune_layer(report DIRS tune/report USES views)
tune_layer(tensorboard DIRS tune/tensorboard USES store)
target_link_libraries(tune_tensorboard PRIVATE Boost::headers Threads::Threads)
tune_layer(cluster DIRS tune/cluster USES pool)
tune_layer(engine DIRS tune/engine HEADERS tune/engine.hpp USES cluster controller tensorboard views worker)
tune_layer(rehearsal DIRS tune/rehearsal USES engine)
tune_precompile(tune_script tune_spec tune_store tune_controller tune_views tune_report tune_tensorboard tune_cluster tune_rehearsal)
