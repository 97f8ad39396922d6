# Builds this library alone. Your project supplies the target freertos_kernel, and then:
#
#   add_subdirectory(path/to/devsdk/freertos devsdk)
#   target_compile_definitions(devsdk PUBLIC DEVSDK_QUOTA=8)  # to change a capacity
#   target_link_libraries(firmware PRIVATE devsdk)            # and devsdk_selftest, to run that
cmake_minimum_required(VERSION 3.15)
project(devsdk LANGUAGES C)

add_library(devsdk STATIC
    runtime/call.c
    runtime/clock.c
    runtime/commands.c
    runtime/device.c
    runtime/feed.c
    runtime/lock.c
    runtime/modbus_client.c
    runtime/owner.c
    src/accounts.c
    src/fence.c
    src/frame.c
    src/history.c
    src/lifecycle.c
    src/link.c
    src/link_frames.c
    src/link_input.c
    src/link_output.c
    src/link_rtu.c
    src/machine.c
    src/modbus_pdu.c
    src/modbus_reply.c
    src/owed.c
    src/proof.c
    src/rtu.c
    src/slots.c
    src/status.c
)
target_include_directories(devsdk PUBLIC include PRIVATE src)
target_compile_features(devsdk PUBLIC c_std_99)
target_link_libraries(devsdk PRIVATE freertos_kernel)

add_library(devsdk_selftest STATIC EXCLUDE_FROM_ALL
    selftest/bench.c
    selftest/selftest.c
    selftest/test_calls.c
    selftest/test_input.c
    selftest/test_line.c
    selftest/test_modbus.c
    selftest/test_stop.c
    selftest/vectors.c
)
target_include_directories(devsdk_selftest PUBLIC selftest/include PRIVATE runtime src)
target_link_libraries(devsdk_selftest PUBLIC devsdk PRIVATE freertos_kernel)
