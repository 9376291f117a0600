option(TUNE_FUZZERS "Link the fuzz targets with libFuzzer" OFF)
tune_require(doctest 2.4)

add_library(doctest_main OBJECT doctest_main.cpp)
target_link_libraries(doctest_main PUBLIC doctest::doctest)
# doctest's macros use __COUNTER__.
target_compile_options(doctest_main INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-c2y-extensions>)

if(TUNE_TORCH)
  tune_program(torch_tests tests SOURCES trainables/torch_state_test.cpp trainables/rl_test.cpp
               trainables/stacked_test.cpp gpu/torch_state_gpu_test.cpp LINKS tune::rl doctest_main)
  tune_program(rl_worker tests SOURCES end_to_end/programs/rl_worker.cpp LINKS tune::rl)
  tune_program(torch_worker tests SOURCES end_to_end/programs/torch_worker.cpp LINKS tune::torch)
  tune_program(spirals_stacked tests SOURCES ../configs/programs/spirals_stacked.cpp LINKS tune::torch)
  tune_program(load_weights tests SOURCES ../configs/programs/load_weights.cpp LINKS LibTorch::LibTorch nlohmann_json::nlohmann_json)
  tune_precompile(torch_worker torch_tests spirals_stacked FROM torch)
endif()

add_subdirectory(simulated_cuda)

if(NOT TUNE_ENGINE)
  return()
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS
     core/*.cpp config/*.cpp search/*.cpp schedulers/*.cpp store/*.cpp execution/*.cpp worker/*.cpp
     controller/*.cpp views/*.cpp rerun/*.cpp)
add_library(fuzz_targets STATIC fuzz/targets.cpp)
target_link_libraries(fuzz_targets PUBLIC tune::engine)
tune_warnings(fuzz_targets)
tune_program(unit_tests tests SOURCES ${unit_sources} trainables/safetensors_test.cpp fuzz/corpus_test.cpp
             LINKS fuzz_targets simulated_disk tune_report doctest_main)
set_source_files_properties(fuzz/corpus_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TUNE_CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")

add_library(simulated_disk STATIC simulation/simulated_disk.cpp)
target_link_libraries(simulated_disk PUBLIC tune::engine)
tune_warnings(simulated_disk)
tune_program(simulate tests SOURCES simulation/main.cpp simulation/auditor.cpp simulation/scenario.cpp
             simulation/simulated_trial.cpp simulation/simulated_workers.cpp LINKS simulated_disk)

tune_program(test_worker tests SOURCES end_to_end/programs/test_worker.cpp LINKS tune::worker)
tune_program(loop_worker tests SOURCES end_to_end/programs/loop_worker.cpp LINKS tune::worker)
tune_program(lane_worker tests SOURCES end_to_end/programs/lane_worker.cpp LINKS tune::worker)
tune_program(embedded tests SOURCES end_to_end/programs/embedded.cpp LINKS tune::engine)
tune_program(embedded_results tests SOURCES end_to_end/programs/embedded_results.cpp LINKS tune::engine)
tune_program(population_worker tests SOURCES end_to_end/programs/population_worker.cpp LINKS tune::worker)
tune_program(sort_fronts tests SOURCES end_to_end/programs/sort_fronts.cpp LINKS tune_core)
tune_program(fit_gaussian_process tests SOURCES end_to_end/programs/fit_gaussian_process.cpp LINKS tune_search)
tune_program(pb2_proposal tests SOURCES ../tools/benchmarks/pb2_proposal.cpp LINKS tune::engine)
tune_program(virtual_search tests SOURCES ../tools/benchmarks/virtual_search.cpp LINKS simulated_disk)
tune_program(virtual_scale tests SOURCES ../tools/benchmarks/virtual_scale.cpp LINKS tune::engine)
tune_program(proposal_time tests SOURCES ../tools/benchmarks/proposal_time.cpp LINKS tune::engine)
tune_precompile(sort_fronts virtual_scale proposal_time virtual_search simulated_disk unit_tests simulate test_worker loop_worker lane_worker embedded embedded_results population_worker pb2_proposal fuzz_targets)

tune_program(timed_steps tests SOURCES ../tools/benchmarks/timed_steps.cpp LINKS tune::worker)
tune_program(bare_echo tests SOURCES ../tools/benchmarks/bare_echo.cpp LINKS tune_core)
tune_program(bare_folders tests SOURCES ../tools/benchmarks/bare_folders.cpp LINKS tune_core)

if(TUNE_FUZZERS)
  tune_program(fuzz tests SOURCES fuzz/libfuzzer_entry.cpp LINKS fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()
