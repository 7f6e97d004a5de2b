#pragma once

// The passes for programs with loops bound to GPU axes, in the order in which `lower` runs them. They leave
// other programs alone.
//
// A scheduled program means what it would if its bound loops were plain ones. Each outermost bound loop is a
// kernel, which these passes bring to the form that a GPU runs:
//
//   for ... bound blockIdx.* {
//     alloc ... in shared
//     for ... bound threadIdx.* { statements and barriers, with no bound loops }
//   }
//
// The stages in between are not yet synchronised, so the interpreter may find races in them.

#include "tir/ir/stmt.h"
#include "tir/target/target.h"

namespace ingot::tir {

/// Rewrites each block that reduces over threadIdx loops. Every thread sums its own terms, and then the
/// threads of a group combine their sums pairwise: by shuffles where the groups line up with warps, and else
/// in shared memory.
Function reduce_across_threads(const Function& function);

/// Moves to "local" the temporaries in main memory that each thread computes for itself alone.
Function localize_temporaries(const Function& function);

/// Puts a barrier between any two accesses by which one thread could see or spoil another's work.
Function insert_barriers(const Function& function);

/// Gives each iteration of a threadIdx loop its own slice of a temporary that only that loop uses, if they
/// fill it differently. They were promised copies of their own, and could otherwise overlap.
Function slice_shared_buffers(const Function& function);

/// Gives each kernel one loop for each of its blockIdx and threadIdx axes, around all else. Where a loop was
/// shorter than its axis, or a store lay outside an axis, a guard keeps the spare threads idle.
Function unify_gpu_loops(const Function& function);

/// Sinks each vthread loop to the innermost statements that depend on it, so that virtual threads share the
/// rest of the work. A buffer that they fill differently gains a dimension.
Function interleave_virtual_threads(const Function& function);

/// Moves what the threads of a block share out of the thread loops, and checks that shared and local buffers
/// have constant sizes.
Function hoist_shared_buffers(const Function& function);

/// Replaces each nest marked hint::kTensorCores with loads of fragments and `mma`. Throws Error if the
/// threads of a warp do not divide it as tensor cores do.
Function use_tensor_cores(const Function& function);

/// Makes each loop marked hint::kPipeline or hint::kDoubleBuffer fetch ahead, into more copies of its shared
/// tiles.
Function pipeline_loops(const Function& function);

/// Narrows each vectorized loop until its loads and stores are aligned runs with no mask, and unrolls what is
/// left. A loop with a guard or a clamp gets a version for where those do nothing.
Function fit_vectors(const Function& function);

/// Permutes each tile that `load_matrices` reads, so that the eight rows of a matrix lie in different banks.
Function swizzle_tiles(const Function& function);

// These run only for a GPU target, before and after all the others.

/// Makes a kernel of one thread from each run of statements that are bound to no GPU axis. The parallel loops
/// of loop-level code that has a GPU block to itself become that block's threads.
Function bind_remaining_statements(const Function& function);

/// Turns into parameters, and returns, the temporaries that must stay whole in main memory: those of
/// loop-level code, which may be of any size, and those that nothing but one unscheduled thread uses.
std::vector<Buffer> take_scratch(Function& function);

/// Replaces each allocation of main memory in a kernel with a temporary that has a slice for each GPU block.
Function move_out_global_buffers(const Function& function);

/// Throws Error if a kernel has too many blocks or threads, or too much shared or local memory. A grid of
/// symbolic size is left to be checked at launch.
void check_limits(const Function& function, const Gpu& gpu);

}  // namespace ingot::tir
