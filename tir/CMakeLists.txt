find_package(nlohmann_json REQUIRED)

ingot_folder(tir ingot::runtime fmt::fmt)
target_include_directories(ingot_tir_static SYSTEM PRIVATE ${INGOT_XXHASH_INCLUDE_DIR})
target_link_libraries(ingot_tir_static PRIVATE nlohmann_json::nlohmann_json)
# Half of a compilation's time goes into these.
file(GLOB hot_sources arith/*.cpp ir/expr.cpp ir/traverse.cpp)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
