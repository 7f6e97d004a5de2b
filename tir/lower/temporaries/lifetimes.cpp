// Which loops a temporary must outlive.

#include <algorithm>

#include "tir/lower/passes.h"
#include "tir/lower/temporaries/uses.h"

namespace ingot::tir {
namespace temporaries {
namespace {

/// How many of the outermost loops hold all the uses.
size_t common_depth(const std::vector<Use>& uses) {
  size_t depth = uses.front().loops.size();
  for (const Use& use : uses) depth = std::min(depth, shared_depth(use, uses.front()));
  return depth;
}

bool may_carry(const Buffer& buffer, const std::vector<Use>& uses, size_t depth, bool trusts_boxes) {
  const LoopKind kind = uses.front().loops[depth - 1]->kind;
  if (kind == LoopKind::Parallel || kind == LoopKind::Bound || buffer->scope == "shared") return false;
  const auto is_supplied = trusts_boxes ? is_within_box : is_proven_supplied;
  for (auto use = uses.begin(); use != uses.end(); ++use) {
    // Nothing says what a C function reads through a pointer.
    if (use->kind == Access::Kind::Address && !trusts_boxes) return true;
    if (use->kind == Access::Kind::Read && !is_supplied(buffer, *use, {uses.begin(), use}, depth))
      return true;
  }
  return false;
}

}  // namespace

size_t allocation_depth(const Buffer& buffer, const std::vector<Use>& uses, bool trusts_boxes) {
  size_t depth = common_depth(uses);
  while (depth > 0 && may_carry(buffer, uses, depth, trusts_boxes)) --depth;
  return depth;
}

}  // namespace temporaries

std::vector<Buffer> carrying_temporaries(const Function& function) {
  const auto uses = temporaries::find_uses(function.body);
  std::vector<Buffer> carrying = function.temporaries;
  std::erase_if(carrying, [&](const Buffer& buffer) {
    return !uses.contains(buffer) || allocation_depth(buffer, uses.at(buffer), function.writes_whole_boxes) ==
                                         temporaries::common_depth(uses.at(buffer));
  });
  return carrying;
}

bool can_trust_boxes(const Function& function) {
  // Once a loop is split, the box around a part of it can hide what its iterations pass on.
  return function.writes_whole_boxes || carrying_temporaries(function).empty();
}

}  // namespace ingot::tir
