#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "graph/ir/onnx_tensor.h"
#include "vm/machine/observer.h"

namespace ingot::driver {

/// A program's tensors as the ONNX model has them. It puts probes between the kernels as the program is
/// compiled, and undoes the compiler's layouts as it runs.
class Probes final : public vm::Observer {
 public:
  struct Probe {
    /// The value that has the tensor's elements.
    graph::Value value;
    std::shared_ptr<const graph::OnnxTensor> tensor;
  };

  /// How a value is computed, from other values and by which ONNX nodes.
  struct Source {
    std::vector<graph::Value> inputs;
    graph::Origins origins;
    /// Its place in the program.
    size_t position = 0;
  };

  /// The same legalized function with an Observe after each node that holds a tensor.
  graph::Function insert(const graph::Function& function);

  void on_value(uint32_t probe, const Tensor& elements, std::span<const int64_t> sizes) override;

  /// Goes back from a value through those that it was computed from, as far as `goes_on` holds for them.
  /// Returns the values that were reached, in the program's order. The first call is for the value's inputs.
  std::vector<graph::Value> trace_back(const graph::Value& value,
                                       const std::function<bool(const graph::Value&)>& goes_on) const;
  const Source& source_of(const graph::Value& value) const { return sources_.at(value); }

  /// Told of each tensor that has elements, each time that it is computed.
  std::function<void(const Probe&, const Tensor&)> on_tensor;

 private:
  void note_sources(const graph::Node& node);

  std::vector<Probe> probes_;
  std::unordered_map<graph::Value, Source> sources_;
};

}  // namespace ingot::driver
