#pragma once

#include <string>
#include <vector>

#include "tir/schedule/analysis/path.h"

namespace ingot::tir {

// Putting a block into a program, in new loops of its own. `loop` names the loop to put it in, and is empty
// for the top level. The block's bindings and predicate are ignored.

/// Puts a block before the first of the blocks that read its result, to compute what they need there.
void place_producer(Function& function, Block block, const std::string& loop);

/// Puts a block after the last of those that write its inputs, to use what they have finished there.
/// The caller checks that this is all that it needs.
void place_consumer(Function& function, Block block, const std::string& loop);

/// The name of the innermost loop that `path` shares with any of the uses, or an empty one.
std::string innermost_shared_loop(const Path& path, const std::vector<Use>& uses);

/// Makes a temporary with one element for each point of some axes.
Buffer add_temporary(Function& function, std::string name, DType dtype, const std::vector<Axis>& axes,
                     std::string scope);
/// The one temporary that a block writes.
Buffer written_temporary(const Function& function, const Stmt& block);
/// Puts `replacement` in place of a buffer everywhere, with the indices that `remap` gives if it is set.
void replace_buffer(Function& function, const Buffer& buffer, const Buffer& replacement,
                    const std::function<std::vector<Expr>(const std::vector<Expr>&)>& remap = nullptr);

/// A predicate: null if there are no conditions.
Expr predicate_of(const std::vector<Expr>& conditions);

}  // namespace ingot::tir
