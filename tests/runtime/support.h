#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "runtime/core/error.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/mapped_file.h"

/// Expects a statement to throw an ingot::Error whose message holds `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, ::testing::ThrowsMessage<::ingot::Error>(::testing::HasSubstr(text)))

namespace ingot::runtime {

inline std::string contents_of(const std::string& path) { return std::string(MappedFile(path).text()); }

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(::testing::TempDir() + "ingot test é XXXXXX") {
    EXPECT_TRUE(mkdtemp(path_.data()));
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  /// Writes a file, with any folders on the way, and returns its path.
  std::string write(const std::string& name, std::string_view contents) const {
    std::filesystem::create_directories(std::filesystem::path(*this / name).parent_path());
    write_file(*this / name, contents);
    return *this / name;
  }

  size_t count_entries() const { return std::distance(std::filesystem::directory_iterator(path_), {}); }

 private:
  std::string path_;
};

}  // namespace ingot::runtime
