#include "python/bindings/dlpack.h"

#include <nanobind/ndarray.h>

#include "python/bindings/arrays.h"
#include "python/bindings/gil.h"
#include "runtime/cuda/context.h"
#include "runtime/dlpack.h"

namespace ingot::python {
namespace {

/// A producer that is told of no stream orders its work before CUDA's default one, which ours do not wait
/// for.
void wait_for_producer(Location location) {
  runtime::cuda::Context& context = runtime::cuda::Context::of(location.index);
  const runtime::cuda::Context::Scope scope(context);
  context.driver().synchronize_stream(nullptr);
}

template <typename Foreign>
Tensor convert(const Foreign& foreign, bool must_share) {
  const auto owner = std::make_shared<const Foreign>(foreign);
  const nb::dlpack::dtype dtype = foreign.dtype();
  const DLTensor described{.data = const_cast<void*>(static_cast<const void*>(foreign.data())),
                           .device = {static_cast<DLDeviceType>(foreign.device_type()), foreign.device_id()},
                           .ndim = static_cast<int>(foreign.ndim()),
                           .dtype = {dtype.code, dtype.bits, dtype.lanes},
                           .shape = const_cast<int64_t*>(foreign.shape_ptr()),
                           .strides = const_cast<int64_t*>(foreign.stride_ptr())};
  const Tensor tensor =
      must_share ? runtime::view_dlpack(described, owner) : runtime::from_dlpack(described, owner);
  if (!tensor.location().is_host()) run_without_gil([&] { wait_for_producer(tensor.location()); });
  return tensor;
}

}  // namespace

Tensor import_dlpack(nb::handle producer, Sharing sharing) {
  if (nb::ndarray<> writable; sharing != Sharing::IfDense && nb::try_cast(producer, writable, false)) {
    return convert(writable, sharing == Sharing::Always);
  }
  nb::ndarray<nb::ro> readable;
  if (!nb::try_cast(producer, readable, false)) {
    if (is_dlpack(producer)) producer.attr("__dlpack__")();  // Its own refusal says more than ours can.
    throw Error("a {} is no array", nb::inst_name(producer).c_str());
  }
  if (sharing == Sharing::Always) throw Error("a tensor that is written to cannot be read-only");
  const Tensor tensor = convert(readable, false);
  return sharing == Sharing::IfWritable ? tensor.clone() : tensor;
}

nb::object export_dlpack(const Tensor& tensor) {
  const DLDataType dtype = runtime::dtype_to_dlpack(tensor.dtype());
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const Location location = tensor.location();
  return nb::cast(nb::ndarray<nb::array_api>(tensor.data(), shape.size(), shape.data(), capsule_of(tensor),
                                             nullptr, {dtype.code, dtype.bits, dtype.lanes},
                                             location.is_host() ? kDLCPU : kDLCUDA, location.index));
}

}  // namespace ingot::python
