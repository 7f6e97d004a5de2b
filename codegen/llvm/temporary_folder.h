#pragma once

#include <string>

namespace ingot::codegen {

/// A new folder, for tools that read and write only files. It is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string path_of(const std::string& file) const { return path_ + "/" + file; }
  /// Returns the file's path.
  std::string write(const std::string& file, const std::string& bytes) const;
  std::string read(const std::string& file) const;

 private:
  std::string path_;
};

}  // namespace ingot::codegen
