find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
# LLD's own CMake package demands the whole toolchain's programs; two of its libraries are all we need.
find_library(INGOT_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(INGOT_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_package(ZLIB REQUIRED)
find_library(INGOT_ZSTD zstd REQUIRED)

ingot_folder(codegen ingot::graph ingot::vm)
target_include_directories(ingot_codegen_static SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ingot_codegen_static PRIVATE ${INGOT_LLD_ELF} ${INGOT_LLD_COMMON} LLVM ZLIB::ZLIB ${INGOT_ZSTD})
