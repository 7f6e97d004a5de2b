set(INGOT_STAND_IN_FOLDER ${PROJECT_BINARY_DIR}/lib/stand-in)
add_subdirectory(stand_in)

file(GLOB sources CONFIGURE_DEPENDS backend/*.cpp)
if(sources)
  add_executable(cuda_backend_test ${sources})
  target_compile_options(cuda_backend_test PRIVATE ${INGOT_WARNINGS} -O0)
  target_link_libraries(cuda_backend_test PRIVATE
    ingot::driver ingot::test_support ingot::cuda_stand_in GTest::gmock GTest::gtest_main)
  gtest_discover_tests(cuda_backend_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS cuda)
endif()
