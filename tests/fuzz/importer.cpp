// Imports an ONNX model, and checks the graph that it gives. Also reads the input as a tensor. Neither has a
// path, so no external data is opened.

#include <algorithm>
#include <cstring>

#include "frontend/import.h"
#include "frontend/limits.h"
#include "frontend/onnx/protos.h"
#include "graph/ir/control_flow.h"
#include "graph/ir/program.h"
#include "tests/fuzz/importer_mutator.h"
#include "tir/ir/verify.h"

namespace ingot::frontend {
namespace {

/// Nothing here may throw, not even an Error: what is wrong with a model is for the importer to find, since
/// only it can name the node.
graph::Function check(const graph::Function& function) {
  graph::verify(function);
  for (const graph::Node& node : function.nodes) {
    for (const graph::Value& output : node.outputs) {
      const auto is_negative = [](const tir::Expr& extent) {
        return extent.is_integer() && extent.integer() < 0;
      };
      INGOT_ASSERT(std::ranges::none_of(output.shape(), is_negative), "{} gives {}", node.op->name(),
                   to_string(output.type()));
    }
    if (!node.op->is_instruction()) tir::verify(graph::to_program("node", graph::define(node)));
  }
  for (const graph::Result& result : function.results) {
    check_rank(result.value.rank());
    graph::check_size(result.value.type());
  }
  return graph::transform_bodies(function, check);
}

void fuzz_model(std::span<const std::byte> bytes) {
  graph::Function function;
  try {
    function =
        import_onnx(bytes, {.track_tensors = true, .on_node = [](const graph::Origin&, NodeOutcome) {}});
  } catch (const Error&) {
    return;
  }
  check(function);
}

void fuzz_tensor(std::span<const std::byte> bytes) {
  onnx::TensorProto proto;
  if (!parse(bytes, proto)) return;
  Tensor tensor;
  try {
    tensor = decode_tensor(proto, {});
  } catch (const Error&) {
    return;
  }
  const onnx::TensorProto encoded = encode_tensor(tensor);
  const Tensor again = decode_tensor(encoded, {});
  INGOT_ASSERT(
      again.type_name() == tensor.type_name() &&
          encode_tensor(again).SerializeAsString() == encoded.SerializeAsString() &&
          (tensor.dtype() == DType::String || std::memcmp(again.data(), tensor.data(), tensor.bytes()) == 0),
      "{} changed in a round trip", tensor.type_name());
}

}  // namespace
}  // namespace ingot::frontend

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::frontend::fuzz_model(std::as_bytes(std::span(data, size)));
  ingot::frontend::fuzz_tensor(std::as_bytes(std::span(data, size)));
  return 0;
}

// Weak, since a build without libFuzzer has none, and calls no mutator either.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most_bytes);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most_bytes, unsigned seed) {
  ingot::test::Dice dice(seed);
  onnx::ModelProto model;
  if (dice.one_in(8) || !model.ParseFromArray(data, static_cast<int>(size)) || !model.has_graph())
    return LLVMFuzzerMutate(data, size, most_bytes);
  ingot::test::ModelMutator(model, dice).mutate();
  const bool fits =
      model.ByteSizeLong() <= most_bytes && model.SerializeToArray(data, static_cast<int>(most_bytes));
  return fits ? model.ByteSizeLong() : size;
}
