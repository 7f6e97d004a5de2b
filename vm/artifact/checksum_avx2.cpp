// On x86-64 this file is compiled with AVX2. It must use no inline function that other files use too, or the
// linker could give them this file's copy.

#include "vm/artifact/checksum_avx2.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot::vm {

uint64_t xxh3_with_avx2(const void* data, size_t bytes) { return XXH3_64bits(data, bytes); }

}  // namespace ingot::vm
