# Builds for glibc 2.28, on the packages of requirements/conda-wheel.txt in the folder $INGOT_WHEEL_PREFIX, and on
# nothing of this machine's but its compiler. scripts/wheel.sh sets that up.
set(prefix $ENV{INGOT_WHEEL_PREFIX})
if(NOT prefix)
  message(FATAL_ERROR "Set INGOT_WHEEL_PREFIX in the environment, or use `./dev package`.")
endif()
set(triple ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)
file(GLOB gcc ${prefix}/lib/gcc/${triple}/*)

set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_SYSROOT ${prefix}/${triple}/sysroot)
set(CMAKE_C_FLAGS_INIT "--gcc-install-dir=${gcc} -ffunction-sections -fdata-sections")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -isystem ${prefix}/include")

# Such a system's C++ library is too old, so each file has what it uses of a newer one, and exports none of it.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-fuse-ld=lld-19 -static-libstdc++ -pthread -Wl,--exclude-libs,ALL,--gc-sections,--icf=safe")
endforeach()

list(APPEND CMAKE_PREFIX_PATH ${prefix})
set(CMAKE_FIND_ROOT_PATH ${prefix})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_LIBDIR} ${prefix}/lib/pkgconfig)
set(ZLIB_USE_STATIC_LIBS ON)
set(INGOT_ZSTD ${prefix}/lib/libzstd.a CACHE FILEPATH "")
set(Protobuf_LIBRARY ${prefix}/lib/libprotobuf-lite.a CACHE FILEPATH "CMake asks for it, though only the lite one is used")
set(INGOT_STATIC_LLVM ${prefix} CACHE PATH "")
