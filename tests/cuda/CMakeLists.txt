set(INGOT_STAND_IN_FOLDER ${PROJECT_BINARY_DIR}/lib/stand-in)
add_subdirectory(stand_in)

file(GLOB sources CONFIGURE_DEPENDS backend/*.cpp)
if(sources)
  add_executable(cuda_backend_test ${sources} ../plan/gpu_cases.cpp ../graph/support.cpp)
  target_compile_options(cuda_backend_test PRIVATE ${INGOT_WARNINGS} -O0)
  target_link_libraries(cuda_backend_test PRIVATE
    ingot::driver ingot::test_support ingot::cuda_stand_in GTest::gmock GTest::gtest_main)
  gtest_discover_tests(cuda_backend_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS cuda)
endif()

# The one program of `./dev gpu-pack`. The machine that runs it may have an older C++ library, or none.
add_executable(gpu_pack_measure pack/measure.cpp)
target_compile_options(gpu_pack_measure PRIVATE ${INGOT_WARNINGS})
target_link_libraries(gpu_pack_measure PRIVATE ingot::vm fmt::fmt-header-only)
target_link_options(gpu_pack_measure PRIVATE -static-libstdc++ -static-libgcc)

# CI runs every eighth small case, and leaves out ptxas, whose code the stand-in does not run.
set(conformance_command conformance "${INGOT_ONNX_CASES}" ${PROJECT_SOURCE_DIR}/tests/conformance/known_failures.txt
  --target cuda:sm_80 --also ${CMAKE_CURRENT_SOURCE_DIR}/known_failures.txt)
set(conformance_environment LD_LIBRARY_PATH=${INGOT_STAND_IN_FOLDER} INGOT_STAND_IN_RECOVER=1)
add_test(NAME cuda.conformance COMMAND ${conformance_command} --shard 1/8 node/* simple/*)
set_tests_properties(cuda.conformance PROPERTIES LABELS cuda ENVIRONMENT "${conformance_environment};INGOT_PTXAS=")

# All of it: ./dev build cuda_conformance
list(POP_FRONT conformance_command)
add_custom_target(cuda_conformance
  COMMAND ${CMAKE_COMMAND} -E env ${conformance_environment} $<TARGET_FILE:conformance> ${conformance_command}
  DEPENDS conformance cuda_stand_ins USES_TERMINAL VERBATIM)
