# The conda package. tools/package builds it.
package:
  name: tune
  version: 0.1.0

source:
  path: ..

build:
  script:
    - cmake -B "$SRC_DIR/../tune" -G Ninja $CMAKE_ARGS -DCMAKE_CXX_COMPILER=clang++-22
      -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PREFIX" -DTUNE_TESTS=OFF
      -DPLOTLY_JS="$(echo "$BUILD_PREFIX"/lib/python3.12/site-packages/plotly/package_data/plotly.min.js)"
    - cmake --build "$SRC_DIR/../tune" --parallel "$CPU_COUNT"
    - cmake --install "$SRC_DIR/../tune" --strip
    - python tools/environment/fetch_fashion_mnist.py "$PREFIX/share/tune/fashion-mnist"

requirements:
  build:
    - clang-22 22.1.0.*
    - gxx_linux-64 14.3.*
    - sysroot_linux-64 2.28.*
    - cmake 4.2.*
    - ninja
    - python 3.12.*
    - plotly 7.1.*
  host:
    - cli11 2.6.*
    - cuda-nvml-dev 13.1.*
    - eigen 3.4.*
    - fmt 12.1.*
    - libboost-headers 1.90.*
    - libtorch ==2.10.0 cpu_mkl*
    - nlohmann_json 3.12.*
    - rapidjson 1.1.0.post*
    - zlib 1.3.*
  run:
    - ${{ pin_compatible("nlohmann_json", upper_bound="x.x.x") }}
  # NVML is loaded only if it is there.
  ignore_run_exports:
    from_package:
      - cuda-nvml-dev

tests:
  - script:
      - tune --version

about:
  summary: A hyperparameter tuning engine with reused workers and experiments that resume
  license: Apache-2.0
  license_file: LICENSE
