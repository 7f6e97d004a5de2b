#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ingot::runtime {

/// A whole file, mapped read-only. Copies share the mapping.
///
/// The mapping starts on a huge-page boundary, and at least `kAlignment` readable bytes follow it.
class MappedFile {
 public:
  /// Throws an Error that names the path and the cause.
  explicit MappedFile(const std::string& path);

  const std::byte* data() const { return start_.get(); }
  size_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data(), size_}; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size_}; }

  /// Keeps the mapping alive, as the owner of a Tensor that points into it.
  std::shared_ptr<const void> owner() const { return start_; }

 private:
  std::shared_ptr<const std::byte> start_;
  size_t size_ = 0;
};

/// Maps the pages of bytes that are about to be read, in one call instead of a fault for every few.
void prefault(std::span<const std::byte> bytes);

}  // namespace ingot::runtime
