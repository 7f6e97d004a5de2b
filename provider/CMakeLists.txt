# libingot_provider, which ONNX Runtime loads as a plugin execution provider.
include(${PROJECT_SOURCE_DIR}/cmake/OnnxRuntime.cmake)
if(NOT TARGET ingot::onnxruntime_headers)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_provider MODULE ${sources})
target_compile_options(ingot_provider PRIVATE ${INGOT_WARNINGS})
target_compile_definitions(ingot_provider PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot_provider PRIVATE ingot::shared ingot::onnxruntime_headers)
target_link_options(ingot_provider PRIVATE
  LINKER:--no-undefined,--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
ingot_use_precompiled(ingot_provider compiler)
install(TARGETS ingot_provider LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT compiler)
