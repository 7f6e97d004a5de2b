#pragma once

// The annotations that a compute definition may leave on a block, to tell the schedule rules what they
// could not see, or only with difficulty. A program means the same without them.

namespace ingot::tir::hint {

/// The body is loop-level code, so only the block's own loops may be touched.
inline constexpr const char* kProcedure = "procedure";

/// The block exists to be stored, as a packed or padded operand is. It is never inlined.
inline constexpr const char* kStored = "stored";

/// The block only copies the first input to the first output, which later blocks then change. A caller that
/// sees to the copy can leave it out.
inline constexpr const char* kCopiesInput = "copies_input";

/// On a loop: lowering makes a version of it without the guards that do not depend on it, for when they all
/// hold.
inline constexpr const char* kUnswitch = "unswitch";

/// On an unrolled loop within such a one: it stays a loop in the version with guards, which seldom runs.
inline constexpr const char* kOnlyUnguarded = "only_unguarded";

/// On a loop over the depth of a product, around loops over its rows and columns: lowering hands the nest to
/// tensor cores. The value is the depth of one `mma`.
inline constexpr const char* kTensorCores = "tensor_cores";

/// On a loop that fills shared memory and then uses it: lowering fetches for later iterations during this
/// one, with asynchronous copies where it can. The value is the number of copies of each tile.
inline constexpr const char* kPipeline = "pipeline";
inline constexpr int kMostStages = 8;

/// The same with two copies, and with every fetch by way of registers.
inline constexpr const char* kDoubleBuffer = "double_buffer";

}  // namespace ingot::tir::hint
