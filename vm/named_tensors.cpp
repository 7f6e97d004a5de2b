#include "vm/named_tensors.h"

#include "runtime/core/text.h"

namespace ingot::vm {

const Tensor& Outputs::operator[](std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return entry.second;
  }
  throw Error("the model has no output \"{}\"; its outputs: {}", name,
              runtime::quoted_names(entries_, &Entry::first));
}

const Tensor& Outputs::operator[](size_t position) const {
  if (position >= size()) throw Error("the model has no output {}; it has {} in all", position, size());
  return entries_[position].second;
}

}  // namespace ingot::vm
