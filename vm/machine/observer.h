#pragma once

#include <cstdint>
#include <span>

#include "runtime/core/device.h"
#include "runtime/core/tensor.h"

namespace ingot::vm {

/// Watches a VM from between its kernels. The arguments last only as long as the call.
class Observer {
 public:
  virtual ~Observer() = default;

  /// After each launch. The addresses are the device's, and the work may still be running.
  virtual void on_launch(uint32_t /*call_site*/, const runtime::KernelCall& /*call*/) {}
  /// At each `op::Observe`, with a copy of the elements as a tensor of rank one, which may be kept.
  virtual void on_value(uint32_t /*probe*/, const Tensor& /*elements*/, std::span<const int64_t> /*sizes*/) {}
};

}  // namespace ingot::vm
