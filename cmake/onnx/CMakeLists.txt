# Builds the C++ sources of the onnx Python package, found in the folder PACKAGES, into libonnx.a.
# ../Onnx.cmake runs this project. Editing this file rebuilds the library.
cmake_minimum_required(VERSION 3.22)
project(OnnxFromPythonPackage LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Protobuf REQUIRED)

set(onnx ${PACKAGES}/onnx)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
execute_process(
  COMMAND ${Protobuf_PROTOC_EXECUTABLE} -I ${PACKAGES} --cpp_out ${generated}
          ${onnx}/onnx-ml.proto ${onnx}/onnx-operators-ml.proto ${onnx}/onnx-data.proto
  COMMAND_ERROR_IS_FATAL ANY)

add_compile_definitions(NDEBUG ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1 __ONNX_NO_DOC_STRINGS)
add_compile_options(-w -ffunction-sections -fdata-sections)
include_directories(${PACKAGES} ${generated} ${Protobuf_INCLUDE_DIRS})

# The schemas are most of the code, and each runs once. Optimising them would triple the time of this build.
file(GLOB schema_sources ${onnx}/defs/*/*.cc ${onnx}/version_converter/*.cc)
add_library(schemas OBJECT ${schema_sources})
target_compile_options(schemas PRIVATE -O0)
target_precompile_headers(schemas PRIVATE <onnx/defs/schema.h> <onnx/defs/function.h>)

file(GLOB sources ${generated}/onnx/*.cc ${onnx}/checker.cc ${onnx}/common/*.cc ${onnx}/defs/*.cc
                  ${onnx}/inliner/*.cc ${onnx}/shape_inference/*.cc)
add_library(onnx STATIC ${sources})
target_link_libraries(onnx PRIVATE schemas)
target_compile_options(onnx PRIVATE -O1)
target_precompile_headers(onnx PRIVATE <onnx/defs/schema.h>)

install(TARGETS onnx DESTINATION lib)
install(DIRECTORY ${onnx} ${generated}/onnx DESTINATION include FILES_MATCHING PATTERN *.h
        REGEX "/(__pycache__|backend|reference|test)$" EXCLUDE)
