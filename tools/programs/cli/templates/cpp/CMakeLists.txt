cmake_minimum_required(VERSION 3.22)
project(train CXX)

# For libtorch's models and optimizers, write "torch" in place of "worker" here and in the include.
find_package(tune REQUIRED COMPONENTS worker)
add_executable(train train.cpp)
target_link_libraries(train PRIVATE tune::worker)
