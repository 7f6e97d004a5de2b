#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vm/artifact/checksum.h"

// The outside of an artifact: a header, and named sections with checksums. See docs/internals/artifact.md.

namespace ingot::vm {

using Bytes = std::span<const std::byte>;

/// See docs/internals/versions.md before changing it, or anything that an artifact stores.
inline constexpr uint32_t kFormatVersion = 2;

/// Whether a file that starts with these bytes claims to be an artifact.
bool is_artifact(Bytes file);

/// A section to write. It is put together from pieces, so that the weights need no second copy in memory.
class SectionSource {
 public:
  struct Piece {
    size_t offset;
    Bytes bytes;
  };

  /// `name` has at most 16 characters.
  explicit SectionSource(std::string_view name) : name_(name) {}

  /// Adds bytes, which must outlive this, at the next multiple of 64. Returns their offset in the section.
  size_t add(Bytes bytes);

  std::string_view name() const { return name_; }
  const std::vector<Piece>& pieces() const { return pieces_; }
  size_t size() const { return pieces_.empty() ? 0 : pieces_.back().offset + pieces_.back().bytes.size(); }

 private:
  std::string name_;
  std::vector<Piece> pieces_;
};

/// Takes the bytes of a file, a part at a time.
using ByteSink = std::function<void(Bytes)>;

void write_container(const ByteSink& write, const std::vector<SectionSource>& sections);

/// The sections of a file in memory.
class Container {
 public:
  /// Checks every byte of the file. Throws an Error that says what is wrong with it.
  /// With `fetch`, the bytes need not be there yet.
  explicit Container(Bytes file, const Fetch& fetch = nullptr);

  /// Starts a multiple of 64 bytes into the file, and at least 64 more bytes of the file follow it.
  /// Throws an Error if there is no such section.
  Bytes section(std::string_view name) const;
  /// That of the file, which may be earlier than `kFormatVersion`.
  uint32_t version() const { return version_; }
  bool has_section(std::string_view name) const { return sections_.contains(name); }

 private:
  uint32_t version_ = 0;
  std::map<std::string, Bytes, std::less<>> sections_;
};

}  // namespace ingot::vm
