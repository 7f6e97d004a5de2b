# Defines ingot::onnx: ONNX's protocol buffers, operator schemas with their function bodies, checker, inliner,
# shape inference, version converter, and text parser and printer.
#
# Distributions ship an ONNX that is too old, so unless CMake finds a recent one, it is built from the C++ sources
# in the onnx Python package. That happens once per user, in the cache folder, and every checkout shares the result.
include_guard(GLOBAL)

set(INGOT_ONNX_VERSION 1.24.0 CACHE INTERNAL "")
set(INGOT_ONNX_RECIPE ${CMAKE_CURRENT_LIST_DIR}/onnx)

function(ingot_cache_folder result)
  if(NOT "$ENV{INGOT_CACHE}" STREQUAL "")
    set(${result} "$ENV{INGOT_CACHE}" PARENT_SCOPE)
  elseif(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
    set(${result} "$ENV{XDG_CACHE_HOME}/ingot" PARENT_SCOPE)
  else()
    set(${result} "$ENV{HOME}/.cache/ingot" PARENT_SCOPE)
  endif()
endfunction()

# Runs a command, and shows its output only if it fails.
function(ingot_run_quietly what)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Could not ${what}:\n${output}")
  endif()
endfunction()

# Sets `result` to a folder that holds the onnx Python package: that of ./dev's environment, that of the
# environment in which pip builds a wheel, or a download.
function(ingot_find_onnx_package result cache scratch)
  file(GLOB installed "${cache}/venv/lib/python3*/site-packages/onnx-${INGOT_ONNX_VERSION}.dist-info")
  if(SKBUILD AND NOT installed)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').origin)"
      OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    string(REPLACE "onnx/__init__.py" "onnx-${INGOT_ONNX_VERSION}.dist-info" metadata "${origin}")
    file(GLOB installed "${metadata}")
  endif()
  if(installed)
    list(GET installed 0 metadata)
    get_filename_component(packages "${metadata}" DIRECTORY)
  else()
    find_package(Python3 REQUIRED COMPONENTS Interpreter)
    set(packages "${scratch}/packages")
    ingot_run_quietly("download ONNX ${INGOT_ONNX_VERSION} with pip (`./dev build` sets up all that is needed)"
      ${Python3_EXECUTABLE} -m pip install --no-deps --no-compile --target "${packages}" onnx==${INGOT_ONNX_VERSION})
  endif()
  set(${result} "${packages}" PARENT_SCOPE)
endfunction()

# Builds ONNX into `prefix`, which appears whole or not at all.
function(ingot_build_onnx cache prefix)
  file(MAKE_DIRECTORY "${cache}")
  file(LOCK "${prefix}.lock" GUARD FUNCTION)
  if(EXISTS "${prefix}")
    return()  # Another configuration built it while this one waited for the lock.
  endif()

  message(STATUS "Building ONNX ${INGOT_ONNX_VERSION} into ${prefix} (once; it takes a minute or two)")
  set(scratch "${prefix}.partial")
  file(REMOVE_RECURSE "${scratch}")
  ingot_find_onnx_package(packages "${cache}" "${scratch}")
  set(jobs "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
  if(NOT jobs)
    include(ProcessorCount)
    ProcessorCount(jobs)
  endif()
  ingot_run_quietly("configure ONNX"
    ${CMAKE_COMMAND} -S "${INGOT_ONNX_RECIPE}" -B "${scratch}/build" -G "${CMAKE_GENERATOR}"
    "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DCMAKE_INSTALL_PREFIX=${scratch}/install"
    "-DProtobuf_INCLUDE_DIR=${Protobuf_INCLUDE_DIR}" "-DProtobuf_PROTOC_EXECUTABLE=${Protobuf_PROTOC_EXECUTABLE}"
    "-DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE}" "-DPACKAGES=${packages}")
  ingot_run_quietly("build ONNX" ${CMAKE_COMMAND} --build "${scratch}/build" --parallel ${jobs} --target install)
  file(RENAME "${scratch}/install" "${prefix}")
  file(REMOVE_RECURSE "${scratch}")
endfunction()

find_package(Protobuf REQUIRED)
find_package(ONNX 1.24 CONFIG QUIET)

add_library(ingot_onnx INTERFACE)
add_library(ingot::onnx ALIAS ingot_onnx)
target_compile_definitions(ingot_onnx INTERFACE ONNX_ML=1)

if(ONNX_FOUND)
  target_link_libraries(ingot_onnx INTERFACE ONNX::onnx ONNX::onnx_proto)
else()
  ingot_cache_folder(cache)
  file(SHA256 "${INGOT_ONNX_RECIPE}/CMakeLists.txt" recipe_hash)
  if(CMAKE_SYSROOT)
    string(SHA256 recipe_hash "${recipe_hash} ${CMAKE_SYSROOT}")
  endif()
  string(SUBSTRING ${recipe_hash} 0 8 recipe_hash)
  set(prefix "${cache}/onnx-${INGOT_ONNX_VERSION}-protobuf-${Protobuf_VERSION}-${CMAKE_SYSTEM_PROCESSOR}-${recipe_hash}")
  if(NOT EXISTS "${prefix}")
    ingot_build_onnx("${cache}" "${prefix}")
  endif()
  target_compile_definitions(ingot_onnx INTERFACE ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1)
  target_include_directories(ingot_onnx SYSTEM INTERFACE "${prefix}/include" ${Protobuf_INCLUDE_DIRS})
  target_link_libraries(ingot_onnx INTERFACE "${prefix}/lib/libonnx.a" ${Protobuf_LITE_LIBRARIES})
endif()
