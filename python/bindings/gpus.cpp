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

/// The destination is on a GPU.
void copy_into(const Tensor& destination, const Tensor& given) {
  if (destination.dtype() != given.dtype() || destination.shape() != given.shape())
    throw Error("{} cannot be copied into {}", given.type_name(), destination.type_name());
  using runtime::CopyDirection;
  const Location to = destination.location();
  const Tensor source = given.location() == to ? given : given.to(Location::host());
  if (source.data() == destination.data()) return;
  Context::of(to.index).copy(
      destination.data(), source.data(), source.bytes(),
      source.location().is_host() ? CopyDirection::ToDevice : CopyDirection::WithinDevice);
}

}  // namespace

void bind_gpus(nb::module_& module) {
  module.def("gpu_target", [](int gpu) {
    return without_gil([&] { return tir::gpu_target_for(Context::of(gpu).architecture()); });
  });
  module.def("has_cublas", [] { return without_gil(runtime::cuda::CublasLibrary::is_available); });
  module.def("wait_for_gpu", [](int gpu) { run_without_gil([&] { Context::of(gpu).synchronize(); }); });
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
