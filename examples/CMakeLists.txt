add_executable(run_artifact run_artifact.cpp)
target_compile_options(run_artifact PRIVATE ${INGOT_WARNINGS})
target_link_libraries(run_artifact PRIVATE ingot_runtime)
