#pragma once

#include <optional>
#include <span>
#include <vector>

#include "provider/api.h"
#include "runtime/core/tensor.h"

namespace ingot::provider {

/// Where a partition's inputs and outputs are among those of the node that ONNX Runtime calls.
struct Wiring {
  Wiring(Ort::ConstNode node, const std::vector<std::string>& input_names,
         const std::vector<std::string>& output_names);

  std::vector<size_t> inputs;
  /// Nothing for one that nobody reads.
  std::vector<std::optional<size_t>> outputs;
};

/// One run of a partition. Inputs and outputs go by the partition's order.
class Call {
 public:
  /// `options` may be null.
  Call(OrtKernelContext* context, const Wiring& wiring, const OrtRunOptions* options);

  std::span<const Tensor> inputs() const { return inputs_; }
  const OrtRunOptions* options() const { return options_; }
  /// An input as ONNX Runtime has it.
  const OrtValue* value_of(size_t input) const { return context_.GetInput(wiring_.inputs[input]); }

  /// As `vm::PlaceOutput`.
  void* place(size_t output, std::span<const int64_t> shape);
  /// Copies a result to ONNX Runtime, unless it was computed in its place.
  void deliver(size_t output, const Tensor& result);
  /// As `runtime::ThreadLender`, on the session's pool.
  void lend_threads(size_t count, void (*step)(void*, size_t), void* context) const {
    context_.ParallelFor(step, count, 0, context);
  }

 private:
  Ort::KernelContext context_;
  const Wiring& wiring_;
  const OrtRunOptions* options_;
  std::vector<Tensor> inputs_;
  std::vector<void*> places_;
};

/// A way to run a partition. Any number of threads may use it at once.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run(Call& call) = 0;
};

}  // namespace ingot::provider
