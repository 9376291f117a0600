# tune_layer(NAME DIRS folder... [HEADERS include...] [USES layer...])
#
# Makes the library tune_NAME from the sources in DIRS, and refuses an include of anything but its
# own headers and those of the layers that it uses. HEADERS are its own that lie outside DIRS.
function(tune_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "DIRS;HEADERS;USES")
  set(target tune_${name})
  foreach(dir IN LISTS layer_DIRS)
    file(GLOB found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${dir}/*.[ch]pp)
    list(APPEND files ${found})
  endforeach()
  add_library(${target} STATIC ${files})
  tune_warnings(${target})

  set(visible ${layer_DIRS} ${layer_HEADERS})
  foreach(used IN LISTS layer_USES)
    target_link_libraries(${target} PUBLIC tune_${used})
    get_target_property(inherited tune_${used} TUNE_VISIBLE)
    list(APPEND visible ${inherited})
  endforeach()
  set_target_properties(${target} PROPERTIES TUNE_VISIBLE "${visible}" EXPORT_NAME detail_${name})

  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"")
    list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
    foreach(header IN LISTS includes)
      cmake_path(GET header PARENT_PATH folder)
      if(NOT folder IN_LIST visible AND NOT header IN_LIST visible)
        message(FATAL_ERROR "${file} includes ${header}, which the layer ${name} may not use.")
      endif()
    endforeach()
  endforeach()
endfunction()

function(tune_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                                           -Wno-sign-conversion -Wno-missing-field-initializers)
endfunction()

# tune_program(TARGET FOLDER SOURCES file... LINKS library...): a program in FOLDER of the build.
function(tune_program target folder)
  cmake_parse_arguments(PARSE_ARGV 2 program "" "" "SOURCES;LINKS")
  add_executable(${target} ${program_SOURCES})
  target_link_libraries(${target} PRIVATE ${program_LINKS})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TUNE_OUTPUT_DIR}/${folder})
  tune_warnings(${target})
endfunction()

# tune_precompile(TARGET... [FROM layer]) gives the targets that layer's precompiled headers: by
# default core's, nlohmann/json and fmt.
function(tune_precompile)
  cmake_parse_arguments(PARSE_ARGV 0 headers "" FROM "")
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  elseif(NOT headers_FROM)
    set(headers_FROM core)
  endif()
  foreach(target IN LISTS headers_UNPARSED_ARGUMENTS)
    target_precompile_headers(${target} REUSE_FROM tune_${headers_FROM})
  endforeach()
endfunction()

# tune_require(PACKAGE VERSION) finds a package, unless the enclosing project already has it.
macro(tune_require package version)
  if(NOT TARGET ${package}::${package})
    find_package(${package} ${version} REQUIRED)
  endif()
endmacro()
