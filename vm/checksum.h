#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/memory.h"

// A checksum has two levels, so that threads can share the work: XXH3 of each chunk, then XXH3 of those
// hashes.

namespace ingot::vm {

inline constexpr size_t kChunkBytes = runtime::kHugePageBytes;

uint64_t hash_chunk(std::span<const std::byte> chunk);
uint64_t combine_hashes(std::span<const uint64_t> chunk_hashes);

/// Both levels, on several threads if there is enough to do.
uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace ingot::vm
