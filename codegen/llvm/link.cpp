// Nothing here touches the disk: code holds some of a model's numbers, and that may have been only in memory.

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <future>
#include <mutex>

#include "codegen/kernel.h"
#include "runtime/platform/file_descriptor.h"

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

void require(bool has_succeeded) {
  if (!has_succeeded) throw Error("the kernels cannot be linked: {}", std::strerror(errno));
}

std::string path_of(const runtime::FileDescriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.number());
}

/// One archive, since there may be more objects than a process may have open files.
void write_archive(const runtime::FileDescriptor& file, const std::vector<std::string>& objects) {
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string& object : objects) members.emplace_back(llvm::MemoryBufferRef(object, "kernel.o"));
  auto archive =
      llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) throw Error("the kernels cannot be linked: {}", llvm::toString(archive.takeError()));
  require(
      file.write_all(std::as_bytes(std::span((*archive)->getBufferStart(), (*archive)->getBufferSize()))));
}

/// Reads a pipe until its writer is done. A child that is forked meanwhile keeps it open, so its end may
/// never come.
std::string drain(const runtime::FileDescriptor& pipe, const std::future<void>& writer) {
  std::string contents;
  std::array<char, 4096> part{};
  while (true) {
    const bool was_done = writer.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    pollfd request{pipe.number(), POLLIN};
    const int ready = poll(&request, 1, was_done ? 0 : 1);
    if (ready == 0 && was_done) return contents;
    const ssize_t count = ready > 0 ? read(pipe.number(), part.data(), part.size()) : 0;
    if (count > 0) contents.append(part.data(), count);
  }
}

void run_linker(const std::string& archive, const std::string& output) {
  const std::vector<std::string> words{"ld.lld",      "-shared", "-Bsymbolic", "--threads=1",     "-z",
                                       "noexecstack", "-o",      output,       "--whole-archive", archive};
  std::vector<const char*> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex linker_is_global;
  const std::scoped_lock lock(linker_is_global);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw Error("the kernels cannot be linked:\n{}", messages);
  }
}

}  // namespace

std::string link(const std::vector<std::string>& objects) {
  static std::once_flag once;
  std::call_once(once, leave_signals_to_the_host);
  const runtime::FileDescriptor archive(memfd_create("ingot-objects", MFD_CLOEXEC));
  require(archive.is_open());
  write_archive(archive, objects);
  // The linker writes a regular file by way of another beside it, which /proc cannot have.
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_CLOEXEC) == 0);
  const runtime::FileDescriptor from_linker(ends[0]);
  const runtime::FileDescriptor output(ends[1]);
  std::future<void> linker = std::async(std::launch::async, run_linker, path_of(archive), path_of(output));
  std::string library = drain(from_linker, linker);
  linker.get();
  return library;
}

}  // namespace ingot::codegen
