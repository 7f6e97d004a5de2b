#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::runtime {

/// A CPU kernel, as the runtime calls it. The compiler splits a kernel's work into independent tasks, and
/// one call runs the tasks [begin, end), of which there is at least one. The runtime owns the threads and
/// all memory, so a kernel neither allocates nor synchronises. Its results must not depend on how the tasks
/// are shared out.
///
/// `buffers`: the operands. Any may be a caller's tensor, so a kernel counts on no more alignment than that
/// of
///     an element, and touches not a byte outside them. The one exception is `kEmptyBufferBytes`.
/// `scalars`: sizes that are known only at run time.
/// `scratch`: as many bytes as the launch asked for, aligned to 64, uninitialised, and private to the thread.
///
/// Returns 0, or n > 0 to stop the run with the call site's failure message n - 1. A number and not a text,
/// since one kernel serves many call sites and the message names the user's node.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* scalars, void* scratch, int64_t begin,
                                   int64_t end);

/// How much of an empty buffer a kernel may read, so that a load can move out of a loop that never runs.
inline constexpr size_t kEmptyBufferBytes = 64;

/// The most stack that a kernel may use.
inline constexpr size_t kKernelStackBytes = size_t{256} << 10;

}  // namespace ingot::runtime
