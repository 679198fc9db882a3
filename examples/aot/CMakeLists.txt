cmake_minimum_required(VERSION 3.16)
project(bodies C)

set(KERNELS out CACHE PATH "The folder that `pumice build` wrote to")
add_subdirectory("${KERNELS}" kernels)

add_executable(main main.c)
target_link_libraries(main kernels)
add_executable(nbody nbody.c)
target_link_libraries(nbody kernels m)
