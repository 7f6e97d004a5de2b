#pragma once

#include <span>
#include <vector>

#include "runtime/core/storage.h"
#include "runtime/host/frame.h"
#include "vm/bytecode/program.h"

namespace ingot::vm {

/// One machine's host functions. It shows them the machine's buffers as tensors, by way of copies if those
/// are on a GPU. A call has three steps: `begin`, `add_input` for each input, and `run`.
class HostCalls final : private runtime::HostFrame {
 public:
  /// Finds the memory of an output, given its slot and its size in bytes.
  using Reserver = std::function<std::byte*(uint32_t, size_t)>;

  /// The arguments must outlive it. Throws an Error if a function is missing, or refuses its attributes.
  HostCalls(const Program& program, runtime::Device& device, runtime::Device& host, Reserver reserve);

  void begin(const op::CallHost& call);
  void add_input(std::span<const int64_t> shape, std::byte* data, size_t bytes);
  /// Returns the outputs. Their elements are at `addresses()`, after those of the inputs.
  std::span<const Tensor> run();
  /// The addresses on the device, and the extents, of the call's inputs and then its outputs.
  std::span<void* const> addresses() const { return addresses_; }
  std::span<const int64_t> extents() const { return extents_; }

  /// Holds the text that the functions have made in this run.
  runtime::StringPool& strings() override { return strings_; }
  void release_memory();

 private:
  /// The tensors of a site's latest call, which the next can use again with no allocation.
  struct Operands {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
  };

  std::span<const Tensor> inputs() const override { return operands_->inputs; }
  size_t output_count() const override { return call_->outputs.size(); }
  const Tensor& make_output(size_t index, DType dtype, std::span<const int64_t> shape) override;

  /// Where the function finds an operand, given its position among `addresses()`.
  void* on_host(size_t position, size_t bytes);

  const Program& program_;
  runtime::Device& device_;
  runtime::Device& host_;
  Reserver reserve_;
  std::vector<runtime::BoundHostFunction> functions_;
  std::vector<Operands> operands_by_site_;
  std::vector<runtime::Storage> copies_;
  runtime::StringPool strings_;

  // The current call.
  const op::CallHost* call_ = nullptr;
  Operands* operands_ = nullptr;
  std::vector<void*> addresses_;
  std::vector<int64_t> extents_;
};

}  // namespace ingot::vm
