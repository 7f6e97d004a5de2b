#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>

#include "codegen/kernel.h"

LLD_HAS_DRIVER(elf)

namespace ingot::codegen {
namespace {

void require_success(std::error_code error, std::string_view action) {
  if (error) throw Error("cannot {} in the folder for temporary files: {}", action, error.message());
}

void write_file(const std::string& path, const std::string& bytes) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  require_success(error, "create a file");
  stream << bytes;
  stream.close();
  error = stream.error();
  stream.clear_error();
  require_success(error, "write a file");
}

}  // namespace

std::string link(const std::vector<std::string>& objects) {
  // LLD reads and writes only files.
  llvm::SmallString<128> folder;
  require_success(llvm::sys::fs::createUniqueDirectory("ingot-link", folder), "create a folder");
  const auto clean_up =
      llvm::make_scope_exit([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  const std::string output = std::string(folder) + "/kernels.so";
  std::vector<std::string> words{"ld.lld", "-shared",     "-Bsymbolic", "--threads=1",
                                 "-z",     "noexecstack", "-o",         output};
  for (size_t i = 0; i < objects.size(); ++i) {
    write_file(words.emplace_back(fmt::format("{}/{}.o", std::string(folder), i)), objects[i]);
  }

  std::vector<const char*> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex linker_is_global;
  const std::scoped_lock lock(linker_is_global);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw Error("the kernels cannot be linked:\n{}", messages);
  }
  const auto linked = llvm::MemoryBuffer::getFile(output);
  require_success(linked.getError(), "read a file");
  return (*linked)->getBuffer().str();
}

}  // namespace ingot::codegen
