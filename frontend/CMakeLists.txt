include(${PROJECT_SOURCE_DIR}/cmake/Onnx.cmake)
ingot_folder(frontend ingot::graph)
target_link_libraries(ingot_frontend_static PRIVATE ingot::onnx)
