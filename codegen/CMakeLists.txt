include(${PROJECT_SOURCE_DIR}/cmake/Llvm.cmake)
ingot_folder(codegen ingot::graph ingot::vm)
target_link_libraries(ingot_codegen_static PRIVATE ingot::llvm)
