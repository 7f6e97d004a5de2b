// What a session needs of a GPU, beyond running on it.

#include <nanobind/stl/vector.h>

#include <bit>

#include "python/bindings/bindings.h"
#include "python/bindings/gil.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/cublas_api.h"
#include "tir/target/target.h"

namespace ingot::python {
namespace {

using runtime::cuda::Context;

bool has_cublas() try {
  runtime::cuda::CublasLibrary::get();
  return true;
} catch (const Error&) {
  return false;
}

void wait_for_gpu(int gpu) {
  Context& context = Context::of(gpu);
  const Context::Scope scope(context);
  context.driver().synchronize_context();
}

/// One of them is on a GPU.
void copy_into(const Tensor& destination, const Tensor& given) {
  if (destination.dtype() != given.dtype() || destination.shape() != given.shape())
    throw Error("{} cannot be copied into {}", given.type_name(), destination.type_name());
  using runtime::CopyDirection;
  const Location to = destination.location();
  const Tensor source = to.is_host() || given.location() == to ? given : given.to(Location::host());
  if (source.data() == destination.data()) return;
  const CopyDirection direction = to.is_host()                  ? CopyDirection::ToHost
                                  : source.location().is_host() ? CopyDirection::ToDevice
                                                                : CopyDirection::WithinDevice;
  Context::of((to.is_host() ? source.location() : to).index)
      .copy(destination.data(), source.data(), source.bytes(), direction);
}

}  // namespace

void bind_gpus(nb::module_& module) {
  module.def("gpu_target", [](int gpu) {
    return without_gil([&] { return tir::gpu_target_for(Context::of(gpu).architecture()); });
  });
  module.def("has_cublas", [] { return without_gil(has_cublas); });
  module.def("wait_for_gpu", [](int gpu) { run_without_gil([&] { wait_for_gpu(gpu); }); });
  module.def("copy_into", [](const Tensor& destination, const Tensor& source) {
    run_without_gil([&] { copy_into(destination, source); });
  });
  module.def("address_of", [](const Tensor& tensor) { return std::bit_cast<uintptr_t>(tensor.data()); });
  // The caller's memory on a GPU, with the dtype of another tensor.
  module.def("tensor_at", [](uintptr_t address, int gpu, const Tensor& like, std::vector<int64_t> shape) {
    return Tensor(like.dtype(), std::move(shape), std::bit_cast<void*>(address), nullptr,
                  Location::cuda(gpu));
  });
}

}  // namespace ingot::python
