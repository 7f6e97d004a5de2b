find_package(nlohmann_json REQUIRED)

ingot_folder(tir ingot::runtime fmt::fmt)
target_include_directories(ingot_tir_static SYSTEM PRIVATE ${INGOT_XXHASH_INCLUDE_DIR})
target_link_libraries(ingot_tir_static PRIVATE nlohmann_json::nlohmann_json)
