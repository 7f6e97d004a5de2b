cmake_minimum_required(VERSION 3.22)
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_BUILD_COMPILER "Build the compiler. The runtime alone needs neither LLVM nor Protobuf." ON)
option(INGOT_BUILD_TESTS "Build the tests, which need the compiler" ON)

include(cmake/Settings.cmake)
include(cmake/Precompile.cmake)
include(cmake/Folders.cmake)

find_package(Threads REQUIRED)

# In dependency order: a folder uses only folders before it.
set(folders runtime vm tools/ingot_run)
if(INGOT_BUILD_COMPILER)
  find_package(fmt REQUIRED)
  ingot_precompile(compiler HEADERS ${INGOT_COMMON_HEADERS} OPTIONS -fPIC)
  list(APPEND folders tir graph frontend codegen driver tune tools python examples)
endif()
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()
include(cmake/Package.cmake)

if(INGOT_BUILD_COMPILER AND INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
