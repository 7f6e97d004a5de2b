#include "vm/artifact/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "runtime/cpu/cpu_count.h"
#include "runtime/cpu/cpu_features.h"
#include "runtime/cpu/thread_pool.h"
#include "vm/artifact/checksum_avx2.h"

namespace ingot::vm {
namespace {

/// Starting a thread costs about as much as hashing a chunk, and a few threads use up the memory's bandwidth.
int threads_for(size_t chunks) {
  const size_t useful = std::min<size_t>(chunks / 2, 8);
  return useful <= 1 ? 1 : std::min(static_cast<int>(useful), runtime::available_cpus());
}

}  // namespace

uint64_t hash_chunk(std::span<const std::byte> chunk) {
  static const bool has_avx2 = runtime::host_has_feature("avx2");
  return has_avx2 ? xxh3_with_avx2(chunk.data(), chunk.size()) : XXH3_64bits(chunk.data(), chunk.size());
}

uint64_t combine_hashes(std::span<const uint64_t> chunk_hashes) {
  return hash_chunk(std::as_bytes(chunk_hashes));
}

uint64_t checksum(std::span<const std::byte> bytes, const Fetch& fetch) {
  std::vector<uint64_t> hashes((bytes.size() + kChunkBytes - 1) / kChunkBytes);
  runtime::ThreadPool pool(threads_for(hashes.size()));
  std::vector<std::exception_ptr> failures(pool.size());
  pool.parallel_for(std::ssize(hashes), [&](int thread, int64_t begin, int64_t end) {
    try {
      for (int64_t index = begin; index < end; ++index) {
        const std::span rest = bytes.subspan(index * kChunkBytes);
        const std::span chunk = rest.first(std::min(rest.size(), kChunkBytes));
        if (fetch) fetch(chunk);
        hashes[index] = hash_chunk(chunk);
      }
    } catch (...) {
      failures[thread] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return combine_hashes(hashes);
}

}  // namespace ingot::vm
