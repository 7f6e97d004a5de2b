#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "runtime/platform/memory.h"

// A checksum has two levels, so that threads can share the work: XXH3 of each chunk, then XXH3 of those
// hashes.

namespace ingot::vm {

inline constexpr size_t kChunkBytes = runtime::kHugePageBytes;

uint64_t hash_chunk(std::span<const std::byte> chunk);
uint64_t combine_hashes(std::span<const uint64_t> chunk_hashes);

/// Puts a part of a file in its place in memory. Several threads may call it at once.
using Fetch = std::function<void(std::span<const std::byte> part)>;

/// Both levels, on several threads if there is enough to do. Each chunk is fetched just before it is hashed,
/// and so is still in the processor's cache.
uint64_t checksum(std::span<const std::byte> bytes, const Fetch& fetch = nullptr);

}  // namespace ingot::vm
