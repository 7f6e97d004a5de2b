#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::runtime {

/// A CPU kernel, as the runtime calls it. The compiler splits a kernel's work into independent tasks, and
/// one call runs the tasks [begin, end), of which there is at least one. The runtime owns the threads and
/// all memory, so a kernel neither allocates nor synchronises. Its results must not depend on how the tasks
/// are shared out.
///
/// `buffers`: the operands. What the VM allocates, and every constant, starts on a multiple of 64 bytes; the
///     caller's tensors are aligned only to their element size. An empty buffer is readable for 64 bytes, so
///     that a load can be hoisted out of a loop that never runs.
/// `scalars`: sizes that are known only at run time.
/// `scratch`: as many bytes as the launch asked for, aligned to 64, uninitialised, and private to the thread.
///
/// Returns 0, or n > 0 to stop the run with the call site's failure message n - 1. A number and not a text,
/// since one kernel serves many call sites and the message names the user's node.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* scalars, void* scratch, int64_t begin,
                                   int64_t end);

/// The most stack that a kernel may use.
inline constexpr size_t kKernelStackBytes = size_t{256} << 10;

}  // namespace ingot::runtime
