#include "runtime/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "runtime/error.h"

namespace ingot::runtime {
namespace {

std::string follow_links(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

/// A name in the same folder, since a rename cannot cross file systems. Empty if `path` is not to be
/// replaced.
std::string temporary_path_for(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return "";
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  return fmt::format("{}.ingot-{}-{:08x}.partial", folder, getpid(), std::random_device()());
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path)
    : path_(path),
      destination_(follow_links(path)),
      temporary_path_(temporary_path_for(destination_)),
      file_(temporary_path_.empty()
                ? open(path.c_str(), O_WRONLY | O_CLOEXEC)
                : open(temporary_path_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666)) {
  if (!file_.is_open()) fail();
}

AtomicFile::~AtomicFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!file_.write_all(bytes)) fail();
}

void AtomicFile::commit() {
  if (!file_.close()) fail();
  if (!temporary_path_.empty() && std::rename(temporary_path_.c_str(), destination_.c_str()) != 0) fail();
  temporary_path_.clear();
}

void AtomicFile::fail() const { throw Error("cannot write \"{}\": {}", path_, std::strerror(errno)); }

void write_file(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace ingot::runtime
