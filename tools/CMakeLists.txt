find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot ${sources})
target_compile_options(ingot PRIVATE ${INGOT_WARNINGS})
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot PRIVATE ingot::shared CLI11::CLI11)
# Parsing arguments takes no time, and optimising CLI11 takes a lot.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
