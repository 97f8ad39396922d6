# Uses the library as a firmware project would, with the stand-in as its kernel.
cmake_minimum_required(VERSION 3.15)
project(devsdk_on_standin LANGUAGES C)

find_package(Threads REQUIRED)
add_library(freertos_kernel STATIC standin/standin.c)
target_include_directories(freertos_kernel PUBLIC standin)
target_link_libraries(freertos_kernel PUBLIC Threads::Threads)

add_subdirectory(.. devsdk)

add_executable(selftest main.c own_lock.c)
target_include_directories(selftest PRIVATE ../runtime ../src)
target_link_libraries(selftest PRIVATE devsdk_selftest freertos_kernel)
