#pragma once

#include <map>
#include <vector>

#include "runtime/core/tensor.h"
#include "vm/machine/signature.h"

namespace ingot::tune {

/// Made-up operands for timing a kernel alone, on a CPU or a GPU, with caches as they are inside a model.
///
/// There a kernel's inputs were written just before, but all the other weights have passed through the caches
/// since its own were last used. So weights come from a ring as large as the model's, a new part for each
/// run.
class Operands {
 public:
  /// Gets ready for another job. The ring is kept if it can be.
  void prepare(Location location, size_t model_weight_bytes);

  /// Random inputs for a function. It shares those that are no weights with the job's other functions.
  std::vector<Tensor> inputs_for(const vm::Signature& signature);
  /// Replaces the weights among such inputs with those that have been out of use the longest.
  void renew_weights(const vm::Signature& signature, std::vector<Tensor>& inputs);
  /// Outputs that are full of a value which no kernel would compute, so that an unwritten element shows.
  std::vector<Tensor> outputs_for(const vm::Signature& signature) const;

 private:
  struct Ring {
    Tensor elements;
    size_t next_byte = 0;
  };

  Tensor next_weight(const vm::Parameter& parameter);

  Location location_;
  size_t ring_bytes_ = 0;
  std::map<DType, Ring> rings_;
  std::map<std::string, Tensor> shared_;
};

}  // namespace ingot::tune
