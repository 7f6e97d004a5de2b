#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::vm {

/// The same hash as XXH3_64bits, for a CPU that has AVX2.
uint64_t xxh3_with_avx2(const void* data, size_t bytes);

}  // namespace ingot::vm
