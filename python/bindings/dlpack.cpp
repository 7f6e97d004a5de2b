#include "python/bindings/dlpack.h"

#include <nanobind/ndarray.h>

#include "python/bindings/arrays.h"
#include "python/bindings/gil.h"
#include "runtime/cuda/context.h"
#include "runtime/dlpack.h"

namespace ingot::python {
namespace {

using runtime::cuda::Context;

// The protocol's numbers for streams. Any other is a stream's address.
constexpr int64_t kLegacyStream = 1;
constexpr int64_t kNoOrdering = -1;

/// Whose work to wait for. Ingot's own streams wait for no other, not even the legacy default stream.
enum class Streams : uint8_t { Legacy, All };

void wait_for(Context& context, Streams streams) {
  if (streams == Streams::All) return context.synchronize();
  const Context::Scope scope(context);
  context.driver().synchronize_stream(nullptr);
}

/// What nanobind is to read, and where the work that produces its elements may be.
struct Source {
  nb::object object;
  Streams streams = Streams::All;
};

bool is_on_gpu(nb::handle producer) {
  return nb::hasattr(producer, "__dlpack_device__") &&
         producer.attr("__dlpack_device__")()[0].equal(nb::int_(+kDLCUDA));
}

nb::object ordered_capsule(nb::handle producer) {
  try {
    return producer.attr("__dlpack__")("stream"_a = kLegacyStream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return producer.attr("__dlpack__")("stream"_a = kLegacyStream);  // It predates DLPack 1.0.
}

/// Has a producer on a GPU order its work before the legacy stream. nanobind would name no stream, and
/// PyTorch then orders nothing. No VM's stream would do, since the tensor may go to any VM, or be copied
/// first.
Source source_of(nb::handle producer) {
  try {
    if (is_on_gpu(producer)) return {ordered_capsule(producer), Streams::Legacy};
  } catch (const nb::python_error& error) {
    // A producer need not take streams, and PyTorch's `__dlpack__` refuses a tensor that needs a gradient or
    // is not on the current GPU. nanobind has other ways to those, but they order nothing.
    if (!error.matches(PyExc_Exception)) throw;
  }
  return {nb::borrow(producer)};
}

/// Keeps a tensor for a consumer on a GPU. That may let go of it while work that reads it is still queued,
/// and the next run would then overwrite the elements at once. So letting go waits.
nb::capsule lend(const Tensor& tensor, Streams streams) {
  struct Loan {
    Tensor tensor;
    Context& context;
    Streams streams;
  };
  return {new Loan{tensor, Context::of(tensor.location().index), streams}, [](void* held) noexcept {
            const std::unique_ptr<Loan> loan(static_cast<Loan*>(held));
            run_without_gil([&] { loan->context.clean_up([&] { wait_for(loan->context, loan->streams); }); });
          }};
}

nb::capsule owner_of(const Tensor& tensor, int64_t stream) {
  if (tensor.location().is_host() || stream == kNoOrdering) return capsule_of(tensor);
  // A stream of the consumer's own may have been destroyed by the time that it lets go.
  return lend(tensor, stream == kLegacyStream ? Streams::Legacy : Streams::All);
}

template <typename Foreign>
Tensor convert(const Foreign& foreign, Sharing sharing, Streams streams) {
  const auto owner = std::make_shared<const Foreign>(foreign);
  const nb::dlpack::dtype dtype = foreign.dtype();
  const DLTensor described{.data = const_cast<void*>(static_cast<const void*>(foreign.data())),
                           .device = {static_cast<DLDeviceType>(foreign.device_type()), foreign.device_id()},
                           .ndim = static_cast<int>(foreign.ndim()),
                           .dtype = {dtype.code, dtype.bits, dtype.lanes},
                           .shape = const_cast<int64_t*>(foreign.shape_ptr()),
                           .strides = const_cast<int64_t*>(foreign.stride_ptr())};
  const Tensor tensor = sharing == Sharing::Always ? runtime::view_dlpack(described, owner)
                                                   : runtime::from_dlpack(described, owner);
  if (!tensor.location().is_host())
    run_without_gil([&] { wait_for(Context::of(tensor.location().index), streams); });
  return tensor;
}

}  // namespace

Tensor import_dlpack(nb::handle producer, Sharing sharing) {
  const Source source = source_of(producer);
  if (nb::ndarray<> writable; sharing != Sharing::IfDense && nb::try_cast(source.object, writable, false)) {
    return convert(writable, sharing, source.streams);
  }
  nb::ndarray<nb::ro> readable;
  if (!nb::try_cast(source.object, readable, false)) {
    if (is_dlpack(producer)) producer.attr("__dlpack__")();  // Its own refusal says more than ours can.
    throw Error("a {} is no array", nb::inst_name(producer).c_str());
  }
  if (sharing == Sharing::Always) throw Error("a tensor that is written to cannot be read-only");
  const Tensor tensor = convert(readable, sharing, source.streams);
  return sharing == Sharing::IfWritable ? tensor.clone() : tensor;
}

nb::object export_dlpack(const Tensor& tensor, std::optional<int64_t> stream) {
  if (tensor.dtype() == DType::String) throw Error("strings cannot pass through DLPack");
  const DLDataType dtype = runtime::dtype_to_dlpack(tensor.dtype());
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const Location location = tensor.location();
  const nb::capsule owner = owner_of(tensor, stream.value_or(kLegacyStream));
  return nb::cast(nb::ndarray<nb::array_api>(tensor.data(), shape.size(), shape.data(), owner, nullptr,
                                             {dtype.code, dtype.bits, dtype.lanes},
                                             location.is_host() ? kDLCPU : kDLCUDA, location.index));
}

}  // namespace ingot::python
