# The runtime uses only fmt's headers, so that a deployed program needs no libfmt. Nor does a build for another
# architecture, which would not find fmt's CMake package.
if(NOT TARGET fmt::fmt-header-only)
  find_path(INGOT_FMT_INCLUDE_DIR fmt/core.h REQUIRED)
  add_library(fmt::fmt-header-only INTERFACE IMPORTED GLOBAL)
  target_include_directories(fmt::fmt-header-only INTERFACE ${INGOT_FMT_INCLUDE_DIR})
  target_compile_definitions(fmt::fmt-header-only INTERFACE FMT_HEADER_ONLY=1)
endif()
find_path(INGOT_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

ingot_folder(runtime Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ingot_runtime_static SYSTEM PUBLIC ${INGOT_DLPACK_INCLUDE_DIR})
target_link_libraries(ingot_runtime_static PRIVATE fmt::fmt-header-only)
set_source_files_properties(host/text_library.cpp PROPERTIES
  COMPILE_DEFINITIONS INGOT_TEXT_LIBRARY="libingot_text${INGOT_TEXT_SUFFIX}")
# Templates of public classes are compiled by their users, and need no exporting.
set_target_properties(ingot_runtime_static PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
# Unlike the compiler's code, this runs during every inference.
target_compile_options(ingot_runtime_static PRIVATE $<$<CONFIG:Release>:-O2>)
