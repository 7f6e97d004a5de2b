#include "vm/machine/loading.h"

#include "runtime/cuda/context.h"
#include "runtime/cuda/module.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/shared_object.h"
#include "vm/artifact/encoding.h"

namespace ingot::vm {

std::unique_ptr<runtime::Module> load_code(const Program& program, Location location) {
  if (location.is_host()) return runtime::load_shared_object(program.machine_code);
  runtime::cuda::Code code;
  try {
    decode(std::as_bytes(std::span(program.machine_code)), code);
  } catch (const Error& error) {
    throw Error("the GPU code is malformed: {}", error.what());
  }
  return runtime::cuda::load_module(code, location.index);
}

std::vector<Tensor> upload_constants(const Program& program, int gpu) {
  runtime::cuda::Context& context = runtime::cuda::Context::of(gpu);
  const auto room_for = [](const Tensor& constant) {
    return runtime::round_up(constant.bytes(), runtime::kAlignment);
  };
  size_t total = 0;
  for (const Tensor& constant : program.constants) total += room_for(constant);
  // In one block, since the driver's allocations are slow and coarse.
  const std::shared_ptr<std::byte> block = context.allocate(total);
  std::byte* next = block.get();
  std::vector<Tensor> copies;
  for (const Tensor& constant : program.constants) {
    context.copy(next, constant.host_data(), constant.bytes(), runtime::CopyDirection::ToDevice);
    copies.emplace_back(constant.dtype(), constant.shape(), next, block, context.location());
    next += room_for(constant);
  }
  return copies;
}

}  // namespace ingot::vm
