# Precompiled library headers, which take a third off a cold build with Clang.
#
# CMake's own hold the path of the build folder, so that no two clones could share a ccache. These are read from
# standard input in the root folder, and so have the same bytes everywhere.

# ingot_precompile(NAME HEADERS header... OPTIONS option...) declares one. The options are those that its users
# add to the build type's.
function(ingot_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "HEADERS;OPTIONS")
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  list(TRANSFORM given_HEADERS REPLACE ".+" "#include <\\0>\n")
  string(JOIN "" text ${given_HEADERS})
  set(stem ${PROJECT_BINARY_DIR}/precompiled/${name})
  file(CONFIGURE OUTPUT ${stem}.h CONTENT "${text}")
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
  if(CMAKE_SYSROOT)
    list(APPEND flags --sysroot=${CMAKE_SYSROOT})
  endif()
  add_custom_command(OUTPUT ${stem}.pch DEPENDS ${stem}.h DEPFILE ${stem}.d WORKING_DIRECTORY / VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++${CMAKE_CXX_STANDARD} ${flags} ${given_OPTIONS} -DFMT_SHARED
            "-I$<JOIN:$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
            -fpch-instantiate-templates -Xclang -fno-pch-timestamp -MD -MF ${stem}.d -o ${stem}.pch
            -x c++-header - < ${stem}.h
    COMMAND_EXPAND_LISTS)
  add_custom_target(precompiled_${name} DEPENDS ${stem}.pch)
endfunction()

function(ingot_use_precompiled target name)
  if(TARGET precompiled_${name})
    add_dependencies(${target} precompiled_${name})
    target_compile_options(${target} PRIVATE "SHELL:-include-pch \"${PROJECT_BINARY_DIR}/precompiled/${name}.pch\"")
  endif()
endfunction()

set(INGOT_COMMON_HEADERS algorithm array cmath fmt/format.h functional map memory optional set span string
                         unordered_map unordered_set variant vector)
