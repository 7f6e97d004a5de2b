add_executable(run_artifact run_artifact.cpp)
target_compile_options(run_artifact PRIVATE ${INGOT_WARNINGS})
target_link_libraries(run_artifact PRIVATE ingot_runtime)

add_executable(large_conv reference/large_conv.cpp)
target_compile_options(large_conv PRIVATE ${INGOT_WARNINGS})
target_link_libraries(large_conv PRIVATE ingot::driver)
