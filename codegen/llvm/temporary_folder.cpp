#include "codegen/llvm/temporary_folder.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include "runtime/core/error.h"

namespace ingot::codegen {
namespace {

void require_success(std::error_code error, std::string_view action) {
  if (error) throw Error("cannot {} in the folder for temporary files: {}", action, error.message());
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  llvm::SmallString<128> path;
  require_success(llvm::sys::fs::createUniqueDirectory("ingot", path), "create a folder");
  path_ = std::string(path);
}

TemporaryFolder::~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path_); }

std::string TemporaryFolder::write(const std::string& file, const std::string& bytes) const {
  std::error_code error;
  llvm::raw_fd_ostream stream(path_of(file), error);
  require_success(error, "create a file");
  stream << bytes;
  stream.close();
  error = stream.error();
  stream.clear_error();
  require_success(error, "write a file");
  return path_of(file);
}

std::string TemporaryFolder::read(const std::string& file) const {
  const auto contents = llvm::MemoryBuffer::getFile(path_of(file));
  require_success(contents.getError(), "read a file");
  return (*contents)->getBuffer().str();
}

}  // namespace ingot::codegen
