#include <lld/Common/Driver.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <array>
#include <csignal>
#include <mutex>

#include "codegen/kernel.h"
#include "codegen/llvm/temporary_folder.h"

LLD_HAS_DRIVER(elf)

namespace ingot::codegen {
namespace {

/// LLVM takes over some fifteen signals when the linker first makes a file, and swallows several. It does
/// that only once, so this has it done now and gives them back to the program that we are part of.
void leave_signals_to_the_host() {
  std::array<struct sigaction, NSIG> actions{};
  stack_t stack{};
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &actions[signal]);
  sigaltstack(nullptr, &stack);
  llvm::sys::SetInterruptFunction(nullptr);
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &actions[signal], nullptr);
  sigaltstack(&stack, nullptr);
}

}  // namespace

std::string link(const std::vector<std::string>& objects) {
  static std::once_flag once;
  std::call_once(once, leave_signals_to_the_host);
  const TemporaryFolder folder;
  const std::string output = folder.path_of("kernels.so");
  std::vector<std::string> words{"ld.lld", "-shared",     "-Bsymbolic", "--threads=1",
                                 "-z",     "noexecstack", "-o",         output};
  for (size_t i = 0; i < objects.size(); ++i)
    words.push_back(folder.write(fmt::format("{}.o", i), objects[i]));

  std::vector<const char*> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex linker_is_global;
  const std::scoped_lock lock(linker_is_global);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw Error("the kernels cannot be linked:\n{}", messages);
  }
  return folder.read("kernels.so");
}

}  // namespace ingot::codegen
