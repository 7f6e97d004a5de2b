#include "vm/artifact/container.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/table.h"
#include "runtime/platform/memory.h"
#include "vm/artifact/checksum.h"

namespace ingot::vm {
namespace {

using runtime::kAlignment;
using runtime::kHugePageBytes;
using runtime::round_up;

// As in PNG, the first byte and the line ending show up a transfer that took the file for text.
constexpr std::array<char, 8> kMagic{'\x89', 'I', 'N', 'G', 'O', 'T', '\r', '\n'};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t section_count;
  uint64_t file_bytes;
  /// Of the header with this field zero, and the table that follows it.
  uint64_t checksum;
};

/// A section's extent is its contents and the zeros up to the next section. Extents tile the file after the
/// table, so no byte goes unchecked.
struct TableEntry {
  std::array<char, 16> name;
  uint64_t offset;
  uint64_t content_bytes;
  uint64_t extent_bytes;
  uint64_t checksum;
};

static_assert(sizeof(Header) == 32 && sizeof(TableEntry) == 48);

/// The header, the table, and zeros up to the first section.
size_t directory_bytes(size_t sections) {
  return round_up(sizeof(Header) + sections * sizeof(TableEntry), kAlignment);
}

/// Calls `consume` on each chunk of a section's extent, in order.
template <typename Consume>
void for_each_chunk(const SectionSource& section, size_t extent_bytes, const Consume& consume) {
  std::vector<std::byte> chunk;
  auto piece = section.pieces().begin();
  for (size_t start = 0; start < extent_bytes; start += kChunkBytes) {
    const size_t end = std::min(start + kChunkBytes, extent_bytes);
    chunk.assign(end - start, std::byte{0});
    for (; piece != section.pieces().end() && piece->offset < end; ++piece) {
      const size_t piece_end = piece->offset + piece->bytes.size();
      const size_t from = std::max(piece->offset, start);
      std::copy_n(piece->bytes.data() + (from - piece->offset), std::min(piece_end, end) - from,
                  &chunk[from - start]);
      if (piece_end > end) break;
    }
    consume(Bytes(chunk));
  }
}

std::vector<TableEntry> lay_out(const std::vector<SectionSource>& sections) {
  std::vector<TableEntry> table;
  size_t offset = directory_bytes(sections.size());
  for (size_t index = 0; index < sections.size(); ++index) {
    // A huge page can back a large section only if the file, too, has it on a boundary.
    const bool next_is_large = index + 1 < sections.size() && sections[index + 1].size() >= kHugePageBytes;
    const SectionSource& section = sections[index];
    const size_t end =
        round_up(offset + section.size() + kAlignment, next_is_large ? kHugePageBytes : kAlignment);
    std::vector<uint64_t> hashes;
    for_each_chunk(section, end - offset, [&](Bytes chunk) { hashes.push_back(hash_chunk(chunk)); });
    TableEntry& entry =
        table.emplace_back(TableEntry{{}, offset, section.size(), end - offset, combine_hashes(hashes)});
    section.name().copy(entry.name.data(), entry.name.size());
    offset = end;
  }
  return table;
}

uint64_t directory_checksum(Bytes directory) {
  std::vector<std::byte> copy(directory.begin(), directory.end());
  std::memset(&copy[offsetof(Header, checksum)], 0, sizeof(uint64_t));
  return checksum(copy);
}

[[noreturn]] void reject_foreign(Bytes file) {
  const std::string_view contents(reinterpret_cast<const char*>(file.data()), file.size());
  std::optional<std::string> kind = runtime::describe_foreign_file(contents);
  // ONNX has no magic number, but writers start with the tag of the field ir_version.
  if (!kind && contents.starts_with('\x08'))
    kind = "it looks like an ONNX model, which must be compiled first";
  throw Error("it is not an Ingot artifact{}", kind ? ": " + *kind : "");
}

Header read_header(Bytes file, const Fetch& fetch) {
  // Enough to tell what kind of file it is.
  const Bytes start = file.first(std::min<size_t>(file.size(), 4096));
  if (fetch) fetch(start);
  if (!is_artifact(start)) reject_foreign(start);
  Header header;
  if (file.size() < sizeof header) throw Error("the artifact is damaged: it is cut short within its header");
  std::memcpy(&header, file.data(), sizeof header);
  // Version 2 has the records of version 1, and only allows more of them.
  if (header.version < 1 || header.version > kFormatVersion) {
    throw Error(
        "the artifact has format version {}, and this Ingot reads versions 1 to {}; use a later Ingot, "
        "or compile the model again",
        header.version, kFormatVersion);
  }
  if (header.file_bytes != file.size()) {
    throw Error("the artifact is damaged: it has {} bytes, and should have {}", file.size(),
                header.file_bytes);
  }
  const size_t directory = directory_bytes(header.section_count);
  if (fetch && directory <= file.size()) fetch(file.first(directory));
  if (directory > file.size() || directory_checksum(file.first(directory)) != header.checksum) {
    throw Error("the artifact is damaged: the checksum of its header is wrong");
  }
  return header;
}

}  // namespace

bool is_artifact(Bytes file) {
  return file.size() >= kMagic.size() && std::memcmp(file.data(), kMagic.data(), kMagic.size()) == 0;
}

size_t SectionSource::add(Bytes bytes) {
  pieces_.push_back({round_up(size(), kAlignment), bytes});
  return pieces_.back().offset;
}

void write_container(const ByteSink& write, const std::vector<SectionSource>& sections) {
  const std::vector<TableEntry> table = lay_out(sections);

  std::vector<std::byte> directory(directory_bytes(table.size()));
  Header header{kMagic, kFormatVersion, static_cast<uint32_t>(table.size()), directory.size(), 0};
  for (const TableEntry& entry : table) header.file_bytes += entry.extent_bytes;
  std::memcpy(directory.data(), &header, sizeof header);
  std::ranges::copy(std::as_bytes(std::span(table)), directory.begin() + sizeof header);
  header.checksum = directory_checksum(directory);
  std::memcpy(directory.data(), &header, sizeof header);

  write(directory);
  // Whole, aligned chunks also let the page cache keep what is written in huge pages.
  for (size_t index = 0; index < table.size(); ++index) {
    for_each_chunk(sections[index], table[index].extent_bytes, write);
  }
}

Container::Container(Bytes file, const Fetch& fetch) {
  const Header header = read_header(file, fetch);
  version_ = header.version;
  size_t offset = directory_bytes(header.section_count);
  for (size_t index = 0; index < header.section_count; ++index) {
    TableEntry entry;
    std::memcpy(&entry, &file[sizeof header + index * sizeof entry], sizeof entry);
    const std::string name(entry.name.data(), strnlen(entry.name.data(), entry.name.size()));
    const std::string section = fmt::format("section \"{}\"", runtime::printable(name));
    if (entry.offset != offset || entry.extent_bytes > file.size() - offset ||
        entry.extent_bytes % kAlignment != 0 || entry.extent_bytes == 0 ||
        entry.content_bytes > entry.extent_bytes - kAlignment) {
      throw Error("the artifact is damaged: {} is out of place", section);
    }
    if (checksum(file.subspan(offset, entry.extent_bytes), fetch) != entry.checksum)
      throw Error("the artifact is damaged: the checksum of {} is wrong", section);
    if (!sections_.try_emplace(name, file.subspan(offset, entry.content_bytes)).second)
      throw Error("the artifact is malformed: it has {} twice", section);
    offset += entry.extent_bytes;
  }
  if (offset != file.size()) throw Error("the artifact is damaged: it goes on past its last section");
}

Bytes Container::section(std::string_view name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) throw Error("it has no section \"{}\"", name);
  return found->second;
}

}  // namespace ingot::vm
