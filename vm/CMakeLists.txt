find_path(INGOT_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

ingot_folder(vm ingot::runtime)
target_include_directories(ingot_vm_static SYSTEM PRIVATE ${INGOT_XXHASH_INCLUDE_DIR})
target_link_libraries(ingot_vm_static PRIVATE fmt::fmt-header-only)
target_compile_options(ingot_vm_static PRIVATE $<$<CONFIG:Release>:-O2>)
set_source_files_properties(c_api.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(artifact/checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
# It measures the machine, so it is optimised in every kind of build, and fuses products with sums.
set_source_files_properties(profile/roofline.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
