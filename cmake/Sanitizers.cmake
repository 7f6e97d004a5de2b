# Builds that check themselves as they run. `./dev sanitize` and `./dev fuzz` make them.
set(INGOT_SANITIZE "" CACHE STRING "Clang's sanitizers to build with: address,undefined or thread")
option(INGOT_FUZZ "Give the programs of tests/fuzz libFuzzer, and the code what it needs to see coverage" OFF)

# These go into CMAKE_CXX_FLAGS, which the precompiled headers follow too.
if(INGOT_SANITIZE)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=${INGOT_SANITIZE} -fno-sanitize-recover=all"
                                " -fno-omit-frame-pointer -gline-tables-only -D_GLIBCXX_ASSERTIONS")
endif()
if(INGOT_FUZZ)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=fuzzer-no-link")
endif()

# The sanitizer is a shared library, since ours may leave no symbol undefined, Python must load it before the
# package, and a test replaces operator new.
if(INGOT_SANITIZE)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE sanitizer OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(sanitizer_folder ${sanitizer} DIRECTORY)
  add_link_options($<$<LINK_LANGUAGE:CXX>:-shared-libsan> LINKER:-rpath,${sanitizer_folder})
endif()
