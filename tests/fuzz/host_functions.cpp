// Gives the runtime's own host functions their attributes, as an artifact stores them, and then some text.
//
// An input is a string, and then a record of a function. The lines of the string are the function's operand.

#include <deque>

#include "runtime/core/shape.h"
#include "runtime/core/utf8.h"
#include "runtime/host/frame.h"
#include "vm/artifact/encoding.h"
#include "vm/bytecode/program.h"

namespace ingot::runtime {
namespace {

class Frame final : public HostFrame {
 public:
  explicit Frame(const Tensor& operand) : inputs_{operand, operand} {}

  std::span<const Tensor> inputs() const override { return inputs_; }
  size_t output_count() const override { return 2; }
  const Tensor& make_output(size_t /*index*/, DType dtype, std::span<const int64_t> shape) override {
    if (byte_size(dtype, shape) > 1 << 20) throw Error("out of memory");
    return outputs_.emplace_back(Tensor::empty(dtype, {shape.begin(), shape.end()}));
  }
  StringPool& strings() override { return strings_; }

  void check_outputs() const {
    for (const Tensor& output : outputs_) {
      if (output.dtype() != DType::String) continue;
      INGOT_ASSERT(std::ranges::all_of(strings_of(output), is_utf8), "an output is not UTF-8");
    }
  }

 private:
  std::vector<Tensor> inputs_;
  std::deque<Tensor> outputs_;
  StringPool strings_;
};

/// The text as strings, and as a row of integers.
std::vector<Tensor> operands_of(const std::string& text) {
  std::vector<std::string> lines(1);
  for (const char byte : text) byte == '\n' ? void(lines.emplace_back()) : lines.back().push_back(byte);
  return {Tensor::from_strings({std::ssize(lines)}, lines),
          Tensor::from<int64_t>({1, std::ssize(text)}, {text.begin(), text.end()})};
}

void fuzz(std::span<const std::byte> input) {
  std::string text;
  vm::HostFunctionUse use;
  BoundHostFunction function;
  std::vector<Tensor> operands;
  try {
    vm::decode(input, text, use);
    function = bind_host_function(use.name, use.attributes);
    operands = operands_of(text);
  } catch (const Error&) {
    return;
  }
  for (const Tensor& operand : operands) {
    try {
      Frame frame(operand);
      function(frame);
      frame.check_outputs();
    } catch (const Error&) {
      // The next call must work all the same.
    }
  }
}

}  // namespace
}  // namespace ingot::runtime

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::runtime::fuzz(std::as_bytes(std::span(data, size)));
  return 0;
}
