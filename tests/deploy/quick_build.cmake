# Included in the tests' build of the runtime for the other architecture. With no optimisation and
# precompiled headers, that takes a fifth of the usual time.
function(ingot_build_quickly)
  # Whole models pass through the checksum, under an emulator.
  set_property(SOURCE vm/artifact/checksum.cpp vm/artifact/checksum_avx2.cpp DIRECTORY vm APPEND PROPERTY COMPILE_OPTIONS -O2)
  foreach(library ingot_runtime_static ingot_vm_static)
    target_precompile_headers(${library} PRIVATE <algorithm> <filesystem> <functional> <map> <mutex> <optional>
                              <span> <variant> <vector> <fmt/format.h>)
    # A precompiled header serves only code with the same options.
    get_target_property(sources ${library} SOURCES)
    foreach(source ${sources})
      get_property(has_options SOURCE ${source} TARGET_DIRECTORY ${library} PROPERTY COMPILE_OPTIONS SET)
      set_property(SOURCE ${source} TARGET_DIRECTORY ${library} PROPERTY SKIP_PRECOMPILE_HEADERS ${has_options})
    endforeach()
  endforeach()
endfunction()
cmake_language(DEFER CALL ingot_build_quickly)
