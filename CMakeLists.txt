cmake_minimum_required(VERSION 3.22)
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_BUILD_COMPILER "Build the compiler. The runtime alone needs neither LLVM nor Protobuf." ON)
option(INGOT_BUILD_TESTS "Build the tests" ${INGOT_BUILD_COMPILER})

include(cmake/Settings.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Precompile.cmake)
include(cmake/Folders.cmake)

find_package(Threads REQUIRED)
if(INGOT_BUILD_COMPILER OR INGOT_BUILD_TESTS)
  find_package(fmt REQUIRED)
endif()

# In dependency order: a folder uses only folders before it.
set(folders runtime vm tools/ingot_run)
if(INGOT_BUILD_COMPILER)
  ingot_precompile(compiler HEADERS ${INGOT_COMMON_HEADERS} OPTIONS -fPIC)
  list(APPEND folders tir graph plan frontend codegen driver tune tools python examples)
endif()
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()
include(cmake/Package.cmake)

if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
