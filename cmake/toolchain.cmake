# The compiler and libraries that tools/setup installs, for this project and for a user's.
get_filename_component(tune_env ${CMAKE_CURRENT_LIST_DIR}/../build/env ABSOLUTE)
set(CMAKE_CXX_COMPILER ${tune_env}/bin/clang++-22)
# The machine may have no binutils of its own.
set(CMAKE_AR ${tune_env}/bin/x86_64-conda-linux-gnu-ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${tune_env}/bin/x86_64-conda-linux-gnu-ranlib CACHE FILEPATH "")
set(CMAKE_STRIP ${tune_env}/bin/x86_64-conda-linux-gnu-strip CACHE FILEPATH "")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
list(APPEND CMAKE_PREFIX_PATH ${tune_env})
list(APPEND CMAKE_BUILD_RPATH ${tune_env}/lib)
list(APPEND CMAKE_INSTALL_RPATH ${tune_env}/lib)
# An RPATH, unlike a RUNPATH, wins over LD_LIBRARY_PATH, so no other libstdc++ or libtorch slips in.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--as-needed -Wl,--disable-new-dtags -Wl,--allow-shlib-undefined")
