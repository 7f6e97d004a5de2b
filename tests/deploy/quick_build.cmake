# Included in the tests' build of the runtime for the other architecture. With no optimisation and one
# precompiled header, that takes a fifth of the usual time.
function(ingot_build_quickly)
  target_precompile_headers(ingot_runtime_static PRIVATE <algorithm> <filesystem> <functional> <map> <mutex>
                            <optional> <span> <variant> <vector> <fmt/format.h>)
  target_precompile_headers(ingot_vm_static REUSE_FROM ingot_runtime_static)
  target_precompile_headers(ingot-run REUSE_FROM ingot_runtime_static)
  # Whole models pass through the checksum, under an emulator.
  set_property(SOURCE vm/checksum.cpp vm/checksum_avx2.cpp DIRECTORY vm APPEND PROPERTY COMPILE_OPTIONS -O2)
  # A precompiled header serves only code with the same options, position independence among them.
  foreach(library ingot_runtime_static ingot_vm_static)
    get_target_property(sources ${library} SOURCES)
    foreach(source ${sources})
      get_property(has_options SOURCE ${source} TARGET_DIRECTORY ${library} PROPERTY COMPILE_OPTIONS SET)
      set_property(SOURCE ${source} TARGET_DIRECTORY ${library} PROPERTY SKIP_PRECOMPILE_HEADERS ${has_options})
    endforeach()
  endforeach()
  set_property(TARGET ingot-run PROPERTY POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(ingot-run PRIVATE -fPIC)
endfunction()
cmake_language(DEFER CALL ingot_build_quickly)
