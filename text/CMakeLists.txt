# The library that the runtime opens for regular expressions and changes of case.
find_package(PkgConfig REQUIRED)
pkg_check_modules(text_libraries REQUIRED IMPORTED_TARGET re2 libutf8proc)

add_library(ingot_text MODULE library.cpp)
set_target_properties(ingot_text PROPERTIES SUFFIX ${INGOT_TEXT_SUFFIX} INSTALL_RPATH $ORIGIN/ingot)
target_include_directories(ingot_text PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(ingot_text PRIVATE ${INGOT_WARNINGS} $<$<CONFIG:Release>:-O2>)
target_link_libraries(ingot_text PRIVATE PkgConfig::text_libraries)
target_link_options(ingot_text PRIVATE LINKER:--no-undefined,--as-needed)
add_dependencies(ingot_runtime_static ingot_text)  # So whatever may open it is built with it.
