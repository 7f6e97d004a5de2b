#include "runtime/platform/shared_object.h"

#include <dlfcn.h>
#include <elf.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/mapped_file.h"
#include "runtime/platform/file_descriptor.h"

namespace ingot::runtime {
namespace {

#if defined(__x86_64__)
constexpr Elf64_Half kHostMachine = EM_X86_64;
#else
constexpr Elf64_Half kHostMachine = EM_AARCH64;
#endif

class SharedObject final : public Module {
 public:
  /// A debugger reads the symbols from `path`, so a file that only a descriptor names stays open.
  SharedObject(const std::string& path, std::unique_ptr<FileDescriptor> file)
      : file_(std::move(file)), handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
    if (handle_) return;
    std::string_view cause = dlerror();
    if (cause.starts_with(path + ": ")) cause.remove_prefix(path.size() + 2);
    throw Error("cannot load the machine code: {}", cause);
  }

  void* find_kernel(const std::string& symbol) const override {
    void* address = dlsym(handle_.get(), symbol.c_str());
    if (address == nullptr) throw Error("the machine code has no kernel \"{}\"", symbol);
    return address;
  }

 private:
  std::unique_ptr<FileDescriptor> file_;
  std::unique_ptr<void, int (*)(void*)> handle_;
};

std::string_view machine_name(Elf64_Half machine) {
  return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "aarch64" : "an unknown architecture";
}

/// dlopen would report foreign code as a file that does not exist.
void check_header(std::string_view image) {
  Elf64_Ehdr header;
  if (image.size() < sizeof header || !image.starts_with(ELFMAG)) {
    throw Error("the machine code is not an ELF shared object");
  }
  std::memcpy(&header, image.data(), sizeof header);
  if (header.e_machine != kHostMachine) {
    throw Error("the machine code is for {}, and this machine is {}", machine_name(header.e_machine),
                machine_name(kHostMachine));
  }
}

/// dlopen hands back the library that it already has under a path, and descriptor numbers get reused. So the
/// path spells out the file's inode number, in steps that lead nowhere. That is unique while the file is
/// mapped.
std::string unique_path(const FileDescriptor& file, ino_t inode) {
  // The process's number, since to a debugger "self" would be the debugger.
  std::array<char, 32> process{};
  if (readlink("/proc/self", process.data(), process.size() - 1) < 0) {
    throw Error("cannot load the machine code: /proc is not mounted");
  }
  std::string path = fmt::format("/proc/{}/fd/", process.data());
  for (; inode != 0; inode >>= 1) path += (inode & 1) != 0 ? "./" : "/";
  return path + std::to_string(file.number());
}

/// The same code gets the same file. One that is there stays, since another process may have it mapped.
std::string save_in(std::string_view directory, std::string_view image) {
  std::string path =
      fmt::format("{}/ingot-kernels-{:016x}.so", directory, std::hash<std::string_view>()(image));
  try {
    if (access(path.c_str(), F_OK) != 0 || MappedFile(path).text() != image) write_file(path, image);
  } catch (const Error& error) {
    throw Error("INGOT_KERNEL_DIR: {}", error.what());
  }
  return path;
}

}  // namespace

std::unique_ptr<Module> load_shared_object(std::string_view image) {
  check_header(image);
  // Kernels look for the math library among the program's own, which need not include it if the program
  // opened the runtime with dlopen.
  [[maybe_unused]] static void* const math_library = dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL);
  if (const char* directory = secure_getenv("INGOT_KERNEL_DIR"); directory != nullptr && *directory != '\0')
    return std::make_unique<SharedObject>(save_in(directory, image), nullptr);
  auto file = std::make_unique<FileDescriptor>(memfd_create("ingot-kernels", MFD_CLOEXEC));
  struct stat status{};
  if (!file->is_open() || !file->write_all(std::as_bytes(std::span(image))) ||
      fstat(file->number(), &status) != 0) {
    throw Error("cannot load the machine code: {}", std::strerror(errno));
  }
  const std::string path = unique_path(*file, status.st_ino);
  return std::make_unique<SharedObject>(path, std::move(file));
}

}  // namespace ingot::runtime
