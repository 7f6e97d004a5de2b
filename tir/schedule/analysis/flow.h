#pragma once

#include "tir/schedule/analysis/path.h"

namespace ingot::tir {

// Blocks can be moved, copied and recomputed freely where every element has one value, which is complete
// before anything reads it. These functions check that, and throw a Refusal otherwise.

/// Checks that no call with an unknown effect gets the address of a buffer.
void check_calls_are_described(const Function& function, const Buffer& buffer);

/// Checks that in a program known to be sound, other blocks read only the final values of a buffer.
void check_written_first(const Function& function, const Buffer& buffer);

/// The same after a block has moved: readers follow writers, and need only what those have finished.
/// `may_be_partial` says that the writers may not compute all of their domains.
void check_flow(const Function& function, const Buffer& buffer, bool may_be_partial);

/// Checks that no call or masked load relies on where the elements of a buffer lie.
void check_layout_is_free(const Function& function, const Buffer& buffer);

/// Whether another block writes `buffer` in a loop that it shares with the block at `path`.
bool is_written_alongside(const Function& function, const Buffer& buffer, const Path& path);

/// The one buffer that the block at `path` writes, and that it alone computes from start to finish.
Buffer result_of(const Function& function, const Path& path);
/// The same, where it must be a temporary.
Buffer temporary_result_of(const Function& function, const Path& path);
/// What a block reads, apart from its own results and allocations.
std::vector<Buffer> inputs_of(const Stmt& block);
/// The reads of a buffer by anything but `block`.
std::vector<Use> other_reads(const Function& function, const Buffer& buffer, const Stmt& block);

/// Checks that a read lies in the loop that ends `scope`. An initialiser runs before its reduction loops.
void check_read_within(const Use& read, const Path& scope);

}  // namespace ingot::tir
