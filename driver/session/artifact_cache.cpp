#include "driver/session/artifact_cache.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

namespace ingot::driver {
namespace {

namespace fs = std::filesystem;

struct File {
  fs::file_time_type used;
  fs::path path;
  uint64_t bytes;
};

std::optional<fs::path> path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<fs::path>(value);
}

std::optional<fs::path> home() {
  if (const auto named = path_in("HOME")) return named;
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  getpwuid_r(getuid(), &user, text.data(), text.size(), &found);
  return found == nullptr ? std::nullopt : std::optional<fs::path>(user.pw_dir);
}

/// Another process may remove any of them at any time.
std::vector<File> files_in(const fs::path& directory) {
  std::vector<File> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    std::error_code no_time, no_size;
    File file{entry.last_write_time(no_time), entry.path(), entry.file_size(no_size)};
    if (!no_time && !no_size) files.push_back(std::move(file));
  }
  return files;
}

/// On some file systems, such as NFS, a writer that is killed leaves its part of an entry behind.
void sweep(const fs::path& directory) {
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const File& file : files_in(directory)) {
    const std::string name = file.path.filename();
    if (name.starts_with(".ingot-") && name.ends_with(".partial") && file.used < yesterday)
      unlink(file.path.c_str());
  }
}

bool is_entry(const fs::path& path) {
  const std::string key = path.stem();
  return path.extension() == ".ingot" && key.size() == 64 &&
         key.find_first_not_of("0123456789abcdef") == std::string::npos;
}

/// A process that has one of the entries mapped is not disturbed.
void evict(const fs::path& directory, uint64_t limit_bytes, const fs::path& kept) {
  std::vector<File> entries = files_in(directory);
  std::erase_if(entries, [](const File& file) { return !is_entry(file.path); });
  std::ranges::sort(entries, {}, &File::used);
  uint64_t total = 0;
  for (const File& entry : entries) total += entry.bytes;
  for (const File& entry : entries) {
    if (total <= limit_bytes || entry.path == kept) continue;
    fs::remove(entry.path);
    total -= entry.bytes;
  }
}

}  // namespace

std::optional<fs::path> ArtifactCache::default_directory() {
  if (const auto own = path_in("INGOT_CACHE")) return *own / "artifacts";
  if (const auto shared = path_in("XDG_CACHE_HOME")) return *shared / "ingot/artifacts";
  if (const auto folder = home()) return *folder / ".cache/ingot/artifacts";
  return std::nullopt;
}

ArtifactCache::ArtifactCache(const fs::path& directory, uint64_t limit_bytes)
    : directory_(fs::absolute(directory / "").parent_path()), limit_bytes_(limit_bytes) {}

std::optional<vm::Executable> ArtifactCache::find(const std::string& key) const {
  try {
    // Entries are only ever renamed or removed.
    vm::Executable executable = vm::load(entry_of(key), {.mapped = true});
    utimensat(AT_FDCWD, entry_of(key).c_str(), nullptr, 0);
    return executable;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void ArtifactCache::store(const std::string& key, const vm::Executable& executable) const {
  try {
    sweep(make_directory());
    executable.save(entry_of(key));
    evict(directory_, limit_bytes_, entry_of(key));
  } catch (const fs::filesystem_error& error) {
    throw Error(std::string(error.what()));
  }
}

const fs::path& ArtifactCache::make_directory() const {
  std::error_code ignored;  // The next step says what is wrong.
  fs::create_directories(directory_.parent_path(), ignored);
  // Whoever can write here can make this user run any code.
  if (mkdir(directory_.c_str(), S_IRWXU) != 0 && errno != EEXIST)
    throw Error(R"(cannot make the folder "{}": {})", directory_.string(), std::strerror(errno));
  return directory_;
}

}  // namespace ingot::driver
