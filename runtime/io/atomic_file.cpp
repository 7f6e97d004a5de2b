#include "runtime/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>
#include <tuple>

#include "runtime/core/error.h"

namespace ingot::runtime {
namespace {

using Path = std::filesystem::path;

constexpr const char* kDescriptorFolder = "/proc/self/fd";

Path folder_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : Path("."); }

bool names_descriptor(const Path& path) {
  std::error_code ignored;
  return std::filesystem::equivalent(folder_of(path), kDescriptorFolder, ignored);
}

/// Unlike realpath, it follows a link to a file that is yet to be made, and stops at a descriptor.
Path follow_links(Path path) {
  constexpr int kMostLinks = 40;  // As in Linux.
  for (int count = 0; count < kMostLinks && !names_descriptor(path); ++count) {
    std::error_code is_no_link;
    const Path target = std::filesystem::read_symlink(path, is_no_link);
    if (is_no_link) break;
    path = folder_of(path) / target;
  }
  return path;
}

/// A copy shares the descriptor's position, so it adds to what else the process writes there.
int copy_descriptor(const std::string& name) {
  int number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return fcntl(number, F_DUPFD_CLOEXEC, 0);
}

/// A name in the same folder, since a rename cannot cross file systems.
std::string temporary_path_for(const Path& path) {
  return folder_of(path) / fmt::format(".ingot-{}-{:08x}.partial", getpid(), std::random_device()());
}

}  // namespace

AtomicFile::AtomicFile(const std::string& path) : path_(path), file_(open_for_path()) {
  if (!file_.is_open()) fail();
}

AtomicFile::~AtomicFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

int AtomicFile::open_for_path() {
  struct stat old{};
  const bool exists = stat(path_.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path_.empty())) return -1;
  const Path end = follow_links(path_);
  if (names_descriptor(end)) return copy_descriptor(end.filename());
  if (exists && !S_ISREG(old.st_mode)) return open(path_.c_str(), O_WRONLY | O_CLOEXEC);

  destination_ = end;
  replaces_file_ = exists;
  const unsigned permissions = exists ? old.st_mode & 0777 : 0666;
  const int file = create_beside_destination(permissions);
  if (file >= 0 && exists) {
    // Not every user may give a file away, and not every file system has permissions.
    if (fchown(file, old.st_uid, old.st_gid) != 0) std::ignore = fchown(file, -1, old.st_gid);
    fchmod(file, permissions);
  }
  return file;
}

int AtomicFile::create_beside_destination(unsigned permissions) {
  if (access(kDescriptorFolder, F_OK) == 0) {  // It is the only way to give the file a name later.
    const int file = open(folder_of(destination_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions);
    if (file >= 0) return file;
  }
  temporary_path_ = temporary_path_for(destination_);
  return open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!file_.write_all(bytes)) fail();
}

void AtomicFile::commit() {
  // An older file is given up only for one that would outlast a power cut. With none, there is no need to
  // wait for the disk.
  if (replaces_file_ && fsync(file_.number()) != 0) fail();
  if (!destination_.empty() && temporary_path_.empty()) {
    // A link cannot replace a file, so it is renamed too.
    const std::string unnamed = fmt::format("{}/{}", kDescriptorFolder, file_.number());
    temporary_path_ = temporary_path_for(destination_);
    if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
  }
  if (!file_.close()) fail();
  if (!destination_.empty() && std::rename(temporary_path_.c_str(), destination_.c_str()) != 0) fail();
  temporary_path_.clear();
}

void AtomicFile::fail() const { throw Error("cannot write \"{}\": {}", path_, std::strerror(errno)); }

void write_file(const std::string& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace ingot::runtime
