# ingot_folder(NAME LIBRARY...) makes the static library ingot_NAME_static, also known as ingot::NAME,
# from every source file below the current folder.
function(ingot_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ingot_${name}_static STATIC ${sources})
  add_library(ingot::${name} ALIAS ingot_${name}_static)
  target_include_directories(ingot_${name}_static PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(ingot_${name}_static PRIVATE ${INGOT_WARNINGS})
  target_link_libraries(ingot_${name}_static PUBLIC ${ARGN})
  if(NOT name MATCHES "^(runtime|vm)$")  # These two use fmt in its header-only form.
    ingot_use_precompiled(ingot_${name}_static compiler)
  endif()
endfunction()

# ingot_tests(NAME LIBRARY...) makes the GoogleTest program NAME_test from every source file below the
# current folder. Its tests carry the ctest label NAME.
function(ingot_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  # Tests spend their time in the libraries, and build twice as fast unoptimised.
  target_compile_options(${name}_test PRIVATE ${INGOT_WARNINGS} -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} fmt::fmt GTest::gmock GTest::gtest_main)
  ingot_use_precompiled(${name}_test tests)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${name})
endfunction()
