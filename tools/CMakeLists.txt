find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)
find_path(INGOT_MINIZIP_HEADERS minizip/unzip.h REQUIRED)
find_library(INGOT_MINIZIP NAMES libminizip.a minizip REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot ${sources})
target_compile_options(ingot PRIVATE ${INGOT_WARNINGS})
target_compile_definitions(ingot PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_include_directories(ingot SYSTEM PRIVATE ${INGOT_MINIZIP_HEADERS})
target_link_libraries(ingot PRIVATE ingot::shared CLI11::CLI11 ${INGOT_MINIZIP} ZLIB::ZLIB)
# Parsing arguments takes no time, and optimising CLI11 takes a lot.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
