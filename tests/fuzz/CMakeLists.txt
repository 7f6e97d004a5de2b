# Each source file here but replay.cpp is a fuzz target. Without libFuzzer, it runs the files that it is given.
file(GLOB targets CONFIGURE_DEPENDS *.cpp)
list(FILTER targets EXCLUDE REGEX "/replay.cpp$")
add_library(replay_inputs OBJECT replay.cpp)
target_compile_options(replay_inputs PRIVATE ${INGOT_WARNINGS})

add_custom_target(fuzzers)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  add_dependencies(fuzzers fuzz_${name})
  target_compile_options(fuzz_${name} PRIVATE ${INGOT_WARNINGS})
  target_compile_definitions(fuzz_${name} PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(fuzz_${name} PRIVATE ingot::driver ingot::onnx fmt::fmt)
  if(INGOT_FUZZ)
    # libFuzzer puts libstdc++ first among the shared libraries, where a shared ASan would have to be.
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -static-libsan)
  else()
    target_compile_options(fuzz_${name} PRIVATE -O0)
    target_link_libraries(fuzz_${name} PRIVATE replay_inputs)
  endif()
endforeach()

# The bytecode of a fuzzed artifact runs with these in place of its own kernels.
add_dependencies(fuzz_artifact test_kernels_1)
target_compile_definitions(fuzz_artifact PRIVATE STAND_IN_KERNELS="$<TARGET_FILE:test_kernels_1>")
