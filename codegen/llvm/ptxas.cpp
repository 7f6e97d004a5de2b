#include "codegen/llvm/ptxas.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <cstdlib>

#include "codegen/llvm/temporary_folder.h"
#include "runtime/core/error.h"

namespace ingot::codegen {
namespace {

std::string find_ptxas() {
  if (const char* chosen = std::getenv("INGOT_PTXAS")) {
    if (*chosen == 0) return "";
    const auto path = llvm::sys::findProgramByName(chosen);
    if (!path || !llvm::sys::fs::can_execute(*path))
      throw Error("INGOT_PTXAS is \"{}\", which is not a program", chosen);
    return *path;
  }
  if (const auto path = llvm::sys::findProgramByName("ptxas")) return *path;
  const char* home = std::getenv("CUDA_HOME");
  const std::string usual = fmt::format("{}/bin/ptxas", home != nullptr ? home : "/usr/local/cuda");
  return llvm::sys::fs::can_execute(usual) ? usual : "";
}

}  // namespace

std::string assemble_ptx(const std::string& ptx, const std::string& chip) {
  const std::string program = find_ptxas();
  if (program.empty()) return "";
  const TemporaryFolder folder;
  const std::string log = folder.write("log", "");
  std::string cause;
  const int status = llvm::sys::ExecuteAndWait(
      program,
      {program, "-arch", chip, "-o", folder.path_of("kernel.cubin"), folder.write("kernel.ptx", ptx)},
      std::nullopt, {"", log, log}, 0, 0, &cause);
  if (status != 0) {
    throw Error(
        "{} failed; set INGOT_PTXAS to another, or to nothing to leave assembling to the driver\n{}{}",
        program, cause, folder.read("log"));
  }
  return folder.read("kernel.cubin");
}

}  // namespace ingot::codegen
