# Defines ingot::llvm: LLVM, and LLD's linker for ELF.
include_guard(GLOBAL)

set(INGOT_STATIC_LLVM "" CACHE PATH "An installation of LLVM 19 whose archives are linked, in place of libLLVM")

add_library(ingot_llvm INTERFACE)
add_library(ingot::llvm ALIAS ingot_llvm)

# LLD registers every back end that LLVM was built with, for optimising at link time, which Ingot never asks of it.
# Pointing those calls at nothing keeps the back ends out of the link.
function(ingot_leave_out_back_ends)
  file(STRINGS ${INGOT_STATIC_LLVM}/include/llvm/Config/Targets.def targets REGEX "^LLVM_TARGET\\(")
  list(TRANSFORM targets REPLACE "LLVM_TARGET\\((.*)\\)" "\\1")
  set(functions "")
  foreach(target ${targets})
    set(parts AsmParser)
    if(NOT target MATCHES "^(X86|AArch64|NVPTX)$")
      list(APPEND parts TargetInfo Target TargetMC AsmPrinter)
    endif()
    foreach(part ${parts})
      string(APPEND functions "void LLVMInitialize${target}${part}(void) {}\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT no_back_ends.c CONTENT "${functions}")
  add_library(ingot_no_back_ends STATIC ${CMAKE_CURRENT_BINARY_DIR}/no_back_ends.c)
  target_link_libraries(ingot_llvm INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,ingot_no_back_ends>")
endfunction()

if(INGOT_STATIC_LLVM)
  set(LLVM_INCLUDE_DIRS ${INGOT_STATIC_LLVM}/include)
  set(LLVM_LIBRARY_DIR ${INGOT_STATIC_LLVM}/lib)
  ingot_leave_out_back_ends()
  file(GLOB llvm ${LLVM_LIBRARY_DIR}/libLLVM*.a)  # lld takes what is used, in any order.
else()
  find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
  set(llvm LLVM)
endif()

# LLD's own CMake package demands the whole toolchain's programs; two of its libraries are all we need.
find_library(INGOT_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(INGOT_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_package(ZLIB REQUIRED)
find_library(INGOT_ZSTD zstd REQUIRED)
target_include_directories(ingot_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ingot_llvm INTERFACE ${INGOT_LLD_ELF} ${INGOT_LLD_COMMON} ${llvm} ZLIB::ZLIB ${INGOT_ZSTD} rt)
