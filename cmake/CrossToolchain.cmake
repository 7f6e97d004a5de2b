# Builds the runtime for another architecture, with clang and Debian's libstdc++-*-dev-*-cross packages:
#
#   cmake -B build-arm --toolchain cmake/CrossToolchain.cmake -DINGOT_ARCHITECTURE=aarch64 -DINGOT_BUILD_COMPILER=OFF
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES INGOT_ARCHITECTURE)
if(NOT INGOT_ARCHITECTURE MATCHES "^(aarch64|x86_64)$")
  message(FATAL_ERROR "Set INGOT_ARCHITECTURE to aarch64 or x86_64.")
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${INGOT_ARCHITECTURE})
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_C_COMPILER_TARGET ${INGOT_ARCHITECTURE}-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET ${INGOT_ARCHITECTURE}-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld-19)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -fuse-ld=lld-19)
