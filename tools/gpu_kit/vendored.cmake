# Included after project() in the kit, where these libraries are headers under vendor/.
foreach(library nlohmann_json fmt doctest)
  add_library(${library}::${library} INTERFACE IMPORTED)
  target_include_directories(${library}::${library} INTERFACE ${PROJECT_SOURCE_DIR}/vendor/include)
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY=1)

# One target, so that make builds its parts side by side.
add_custom_target(gpu_benchmark)
cmake_language(DEFER CALL add_dependencies gpu_benchmark fashion_mlp ppo ddpg sac share_python_convert_py)
