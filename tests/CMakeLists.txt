find_package(GTest REQUIRED)
include(GoogleTest)
ingot_precompile(tests HEADERS ${INGOT_COMMON_HEADERS} gmock/gmock.h OPTIONS -fPIE -O0 -DGTEST_HAS_PTHREAD=1)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
