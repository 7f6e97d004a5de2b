#pragma once

#include <array>
#include <functional>

#include "tir/arith/analyzer.h"
#include "tir/ir/gpu_axis.h"
#include "tir/ir/traverse.h"

namespace ingot::tir {

/// On a kernel that had barriers before lowering. Its threads may pass values to each other within one loop.
inline constexpr const char* kOwnBarriersAnnotation = "own_barriers";

/// Applies `rewriter` to each kernel: each bound loop that lies in no other.
Function map_kernels(const Function& function, const StmtRewriter& rewriter);

/// The statement as a loop, if it is bound at this level. Else null.
const For* as_bound(const Stmt& statement, GpuAxis::Level level);

/// For x, y and z, the variable of a threadIdx loop, or null.
using ThreadLoops = std::array<Var, GpuAxis::kDimensions>;

/// Visits each statement, parents first, with the innermost threadIdx loops around it.
void visit_with_threads(const Stmt& statement,
                        const std::function<void(const Stmt&, const ThreadLoops&)>& visitor,
                        ThreadLoops around = {});

/// The buffers that one threadIdx loop, or one set of nested ones, does not have to itself.
std::vector<Buffer> buffers_across_thread_loops(const Stmt& kernel);

/// The temporaries that are used in the kernel, and whether each is also used outside it.
std::vector<std::pair<Buffer, bool>> temporaries_of(const Stmt& kernel, const Function& function);

/// As `own_accesses`, but those of a call are its effect's, if it has one.
std::vector<Access> own_effects(const Stmt& statement);

/// Whether threads meet anywhere in the statement, at a barrier or in a warp operation.
bool has_meeting(const Stmt& statement);
bool has_thread_loop(const Stmt& statement);

/// A buffer like `buffer` with a new first dimension.
Buffer with_slices(const Buffer& buffer, const Expr& count);

/// A value that is only what main memory holds, or else zero.
struct Copy {
  Buffer source;
  Expr index;
  /// A scalar: whether the source is read at all.
  Expr is_present;
};
std::optional<Copy> as_copy(const Expr& value);

/// What `fit_vectors` makes of one vectorized loop.
Stmt fit_vector(const For& loop, Analyzer& analyzer);

/// A flat index that is so much greater. A ramp stays one.
inline Expr moved_by(const Expr& index, const Expr& distance) {
  return index.is(Op::Ramp) ? with_operands(index, {distance + index.operand(0), index.operand(1)})
                            : distance + index;
}

inline bool may_write(const Access& access) {
  return access.kind == Access::Kind::Write || access.kind == Access::Kind::Address;
}

}  // namespace ingot::tir
