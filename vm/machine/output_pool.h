#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/core/storage.h"
#include "runtime/core/tensor.h"
#include "vm/machine/signature.h"

namespace ingot::vm {

/// Makes the tensors of one output, reusing memory that the caller has dropped. It keeps two blocks, since a
/// caller often holds one result, or feeds it back in, while the next is computed.
class OutputPool {
 public:
  /// Who gets the tensors. A caller may keep one for ever, so it gets no block that is far too large for it.
  enum class Holder : uint8_t { Caller, Machine };

  explicit OutputPool(Holder holder = Holder::Caller) : holder_(holder) {}

  /// Allocates nothing if a dropped tensor has this shape. The device and `dtype` must be the same in every
  /// call.
  const Tensor& make(runtime::Device& device, DType dtype, std::span<const int64_t> shape);
  /// The same, but an Error names the output.
  const Tensor& make(runtime::Device& device, const Parameter& output, std::span<const int64_t> shape);

  /// Has `make` give the memory of the caller's tensor, and refuse any other shape. Null undoes that.
  void set_destination(const Tensor* destination);
  /// Tensors that the caller still holds keep theirs.
  void release_memory() { entries_ = {}; }

 private:
  struct Entry {
    runtime::Storage storage;
    std::optional<Tensor> tensor;

    bool is_held() const;
  };

  Holder holder_;
  std::array<Entry, 2> entries_;
  size_t latest_ = 0;
  // It has no owner, so that the VM keeps nothing of the caller's alive after a run.
  Tensor destination_;
  bool has_destination_ = false;
};

/// Lets go of a tensor's elements, but keeps the memory of its shape for the next assignment. It cannot fail.
void drop_elements(Tensor& tensor);
bool is_dropped(const Tensor& tensor);

}  // namespace ingot::vm
