find_path(INGOT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

ingot_folder(vm ingot::runtime)
target_include_directories(ingot_vm_static SYSTEM PRIVATE ${INGOT_XXHASH_INCLUDE_DIR})
target_link_libraries(ingot_vm_static PRIVATE fmt::fmt-header-only)
target_compile_options(ingot_vm_static PRIVATE $<$<CONFIG:Release>:-O2>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()

# libingot_runtime.so: all that a deployed program needs.
add_library(ingot_runtime SHARED $<TARGET_OBJECTS:ingot_runtime_static> $<TARGET_OBJECTS:ingot_vm_static>)
set_target_properties(ingot_runtime PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories(ingot_runtime INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(ingot_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS} INTERFACE fmt::fmt-header-only)
target_link_options(ingot_runtime PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
