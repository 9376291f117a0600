find_package(CLI11 2.4 REQUIRED)
file(GLOB cli_sources CONFIGURE_DEPENDS programs/cli/*.cpp)
tune_engine_product(tune bin SOURCES ${cli_sources} LINKS tune::engine tune_verify tune_rerun_commands tune_save tune_export tune_report CLI11::CLI11)
set_source_files_properties(programs/cli/main.cpp PROPERTIES COMPILE_DEFINITIONS TUNE_VERSION="${PROJECT_VERSION}")

file(GLOB script_sources CONFIGURE_DEPENDS programs/script_worker/*.cpp)
tune_engine_product(tune-script libexec SOURCES ${script_sources} LINKS tune_script tune_local tune::worker util)
tune_engine_product(tune-agent libexec SOURCES programs/agent/main.cpp LINKS tune_slurm)
tune_precompile(tune tune-script)

find_file(PLOTLY_JS plotly.min.js PATH_SUFFIXES lib/python3.12/site-packages/plotly/package_data REQUIRED
          PATHS ${CMAKE_PREFIX_PATH} DOC "plotly.js, which every report carries")
cmake_path(GET PLOTLY_JS PARENT_PATH plotly_folder)
tune_share(report FROM ${plotly_folder} FILES plotly.min.js)
tune_share(report FROM ${PROJECT_SOURCE_DIR}/tune/views/report/page FILES report.html report.css drawing.js plots.js table.js
           comparison.html comparison.js head.html)
tune_share(. FROM ${PROJECT_SOURCE_DIR}/tune/config FILES config.schema.json)
tune_share(. FROM ${CMAKE_CURRENT_SOURCE_DIR}/programs/cli FILES slurm-job)
tune_share(templates FROM ${CMAKE_CURRENT_SOURCE_DIR}/programs/cli/templates
           FILES python/train.py python/config.json cpp/train.cpp cpp/config.json cpp/CMakeLists.txt)
