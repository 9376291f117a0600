# Where the command's files go, in the build folder and under an installation's prefix alike.
# The component "engine", which the target of that name builds, is all that the wheel holds.
include(CMakePackageConfigHelpers)

# tune_share(FOLDER FROM source_folder FILES file...) puts the files into share/tune/FOLDER.
function(tune_share folder)
  cmake_parse_arguments(PARSE_ARGV 1 share "" FROM FILES)
  foreach(file IN LISTS share_FILES)
    cmake_path(SET target NORMALIZE share/tune/${folder}/${file})
    add_custom_command(OUTPUT ${TUNE_OUTPUT_DIR}/${target} DEPENDS ${share_FROM}/${file}
                       COMMAND ${CMAKE_COMMAND} -E copy ${share_FROM}/${file} ${TUNE_OUTPUT_DIR}/${target})
    list(APPEND copies ${TUNE_OUTPUT_DIR}/${target})
    cmake_path(GET target PARENT_PATH destination)
    install(FILES ${share_FROM}/${file} DESTINATION ${destination} COMPONENT engine)
  endforeach()
  list(GET share_FILES 0 first)
  string(MAKE_C_IDENTIFIER share_${first} name)
  add_custom_target(${name} ALL DEPENDS ${copies})
  add_dependencies(engine ${name})
endfunction()

# tune_product(TARGET FOLDER SOURCES file... LINKS library...): a program that is installed.
function(tune_product target folder)
  tune_program(${target} ${folder} ${ARGN})
  add_dependencies(products ${target})
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

if(TUNE_STATIC)
  find_library(STATIC_ZLIB libz.a REQUIRED)
  add_library(static_runtime OBJECT tools/programs/static_fmt.cpp)
  target_include_directories(static_runtime SYSTEM PRIVATE $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  # These come before the shared libraries, which --as-needed then drops.
  target_link_options(static_runtime INTERFACE -static-libstdc++ -static-libgcc
                      LINKER:--whole-archive,${STATIC_ZLIB},--no-whole-archive)
endif()

# The same for a program that needs no libtorch.
function(tune_engine_product target folder)
  tune_program(${target} ${folder} ${ARGN})
  add_dependencies(engine ${target})
  install(TARGETS ${target} DESTINATION ${folder} COMPONENT engine)
  if(TUNE_STATIC)
    target_link_libraries(${target} PRIVATE static_runtime)
    set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH "")
  endif()
endfunction()

# tune_export(COMPONENT TARGET...) makes the targets a component of the CMake package.
function(tune_export component)
  install(TARGETS ${ARGN} EXPORT ${component} ARCHIVE DESTINATION lib)
  install(EXPORT ${component} NAMESPACE tune:: FILE tune-${component}.cmake DESTINATION lib/cmake/tune)
  export(EXPORT ${component} NAMESPACE tune:: FILE ${TUNE_OUTPUT_DIR}/lib/cmake/tune/tune-${component}.cmake)
  add_dependencies(products ${ARGN})
endfunction()

# tune_headers(FOLDER SOURCE_FOLDER name...): public headers, which users include as FOLDER/name.hpp.
function(tune_headers folder source_folder)
  foreach(name IN LISTS ARGN)
    install(FILES ${source_folder}/${name}.hpp DESTINATION include/tune/${folder})
  endforeach()
endfunction()

function(tune_package)
  set(folder ${TUNE_OUTPUT_DIR}/lib/cmake/tune)
  find_package(nlohmann_json QUIET)
  find_package(fmt QUIET)
  configure_file(cmake/tune-config.cmake.in ${folder}/tune-config.cmake @ONLY)
  configure_file(cmake/FindLibTorch.cmake ${folder}/FindLibTorch.cmake COPYONLY)
  write_basic_package_version_file(${folder}/tune-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${folder}/tune-config.cmake ${folder}/tune-config-version.cmake ${folder}/FindLibTorch.cmake
          DESTINATION lib/cmake/tune)
endfunction()
