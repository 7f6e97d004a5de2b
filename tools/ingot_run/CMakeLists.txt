# It has the runtime linked in, so that it is one file to copy.
add_executable(ingot-run main.cpp ../exit_status.cpp ../outputs.cpp ../terminal.cpp)
target_compile_options(ingot-run PRIVATE ${INGOT_WARNINGS})
target_compile_definitions(ingot-run PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot-run PRIVATE ingot::vm fmt::fmt-header-only)
