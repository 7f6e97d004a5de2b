#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "vm/executable.h"

namespace ingot::driver {

/// A folder of compiled models, which any number of processes may share. A key is 64 hexadecimal digits: a
/// digest of all that decides the result.
class ArtifactCache {
 public:
  static constexpr uint64_t kDefaultLimitBytes = uint64_t{10} << 30;

  /// Nothing for a user with no home, as in some containers.
  static std::optional<std::filesystem::path> default_directory();

  ArtifactCache(const std::filesystem::path& directory, uint64_t limit_bytes);

  /// Nothing if the entry is missing, or its checksums show it damaged.
  std::optional<vm::Executable> find(const std::string& key) const;
  /// The entries that were used longest ago make room for it. Throws an Error if it cannot be written.
  void store(const std::string& key, const vm::Executable& executable) const;
  /// Throws an Error if it cannot be made.
  const std::filesystem::path& make_directory() const;

 private:
  std::filesystem::path entry_of(const std::string& key) const { return directory_ / (key + ".ingot"); }

  std::filesystem::path directory_;
  uint64_t limit_bytes_;
};

}  // namespace ingot::driver
