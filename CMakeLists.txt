cmake_minimum_required(VERSION 3.22)
project(Ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_BUILD_TESTS "Build the tests" ON)

include(cmake/Settings.cmake)
include(cmake/Folders.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# In dependency order: a folder uses only folders before it.
foreach(folder runtime vm tir graph frontend codegen driver tools examples)
  add_subdirectory(${folder})
endforeach()

if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
