#include "tests/cuda/stand_in/instructions/symbols.h"

#include "tests/cuda/stand_in/fault.h"

namespace ingot::stand_in {

uint64_t Layout::add(uint64_t size, uint64_t alignment) {
  constexpr uint64_t kGap = 128;
  const uint64_t start = ((end() + kGap) / alignment + 1 | 1) * alignment;
  variables.push_back({start, size});
  bytes = (bytes + alignment - 1) / alignment * alignment + size;
  return start;
}

Symbols::Symbols(Kernel& kernel) : kernel(kernel), scopes_(1) {
  const std::pair<std::string, Slot> triples[] = {
      {"%tid.", kThreadIndex}, {"%ntid.", kBlockSize}, {"%ctaid.", kBlockIndex}, {"%nctaid.", kGridSize}};
  for (const auto& [prefix, first] : triples) {
    for (Slot axis = 0; axis < 3; ++axis) bind(prefix + "xyz" [axis], { Space::Register, first + axis, 32 });
  }
  bind("%laneid", {Space::Register, kLane, 32});
  bind("WARP_SZ", {Space::Register, constant(kWarpSize), 32});
  bind("_", {Space::Register, kDiscard});
}

void Symbols::declare(const syntax::Variable& variable) {
  if (variable.space == Space::Register) {
    const int bits = variable.type->bits * variable.type->count;
    if (variable.numbered == 0) bind(variable.name, {Space::Register, kernel.slots++, bits});
    for (uint64_t number = 0; number < variable.numbered; ++number)
      bind(std::string(variable.name) + std::to_string(number), {Space::Register, kernel.slots++, bits});
  } else if (variable.space == Space::Shared) {
    bind(variable.name, {Space::Shared, kernel.shared.add(variable.bytes, variable.alignment)});
  } else if (variable.space == Space::Local || variable.space == Space::Parameter) {
    bind(variable.name, {Space::Local, kernel.local.add(variable.bytes, variable.alignment)});
  } else {
    stop(Status::InvalidPtx, "the global variable {} is declared inside a function", variable.name);
  }
}

const Symbol* Symbols::find(std::string_view name) const {
  const std::string key(name);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(key); found != scope->end()) return &found->second;
  }
  return nullptr;
}

Slot Symbols::constant(uint64_t value) {
  const auto [entry, is_new] = constants_.try_emplace(value, kernel.slots);
  if (is_new) kernel.constants.emplace_back(kernel.slots++, value);
  return entry->second;
}

}  // namespace ingot::stand_in
