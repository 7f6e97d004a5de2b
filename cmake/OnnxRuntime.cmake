# Defines ingot::onnxruntime_headers, if they can be had: from ONNXRUNTIME_ROOT, or else from conda-forge. The
# provider runs in every ONNX Runtime that is no older than its headers, so it takes the oldest that will do.
include_guard(GLOBAL)

set(ONNXRUNTIME_ROOT "$ENV{ONNXRUNTIME_ROOT}" CACHE PATH "A folder with the headers of ONNX Runtime 1.24 or later")
set(root ${ONNXRUNTIME_ROOT})
if(NOT root)
  ingot_cache_folder(cache)
  set(root ${cache}/conda-onnxruntime)
  set(python ${cache}/venv/bin/python)
  if(SKBUILD OR NOT EXISTS ${python})
    find_package(Python QUIET COMPONENTS Interpreter)
    set(python ${Python_EXECUTABLE})
  endif()
  execute_process(COMMAND ${python} ${PROJECT_SOURCE_DIR}/scripts/conda_packages.py
                          ${root} ${PROJECT_SOURCE_DIR}/requirements/conda-onnxruntime.txt
                  RESULT_VARIABLE status ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    message(WARNING "Not building the provider for ONNX Runtime. It needs ONNXRUNTIME_ROOT, or py-rattler and "
                    "conda-forge:\n${output}")
    return()
  endif()
endif()

find_path(headers onnxruntime_ep_c_api.h PATHS ${root} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED
          PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session)
add_library(ingot::onnxruntime_headers INTERFACE IMPORTED GLOBAL)
target_include_directories(ingot::onnxruntime_headers INTERFACE ${headers})
