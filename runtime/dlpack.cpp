#include "runtime/dlpack.h"

#include "runtime/core/strided.h"

namespace ingot::runtime {
namespace {

struct TypeCode {
  DType dtype;
  uint8_t code;
};

// The plain numbers are those of DLPack 1.1, for which older headers have no names.
constexpr TypeCode kTypeCodes[] = {
    {DType::F32, kDLFloat},  {DType::F64, kDLFloat},  {DType::F16, kDLFloat}, {DType::BF16, kDLBfloat},
    {DType::I64, kDLInt},    {DType::I32, kDLInt},    {DType::I16, kDLInt},   {DType::I8, kDLInt},
    {DType::U64, kDLUInt},   {DType::U32, kDLUInt},   {DType::U16, kDLUInt},  {DType::U8, kDLUInt},
    {DType::Bool, 6},        {DType::F8E4M3FN, 10},   {DType::F8E5M2, 12},    {DType::F8E8M0, 14},
    {DType::F8E4M3FNUZ, 11}, {DType::F8E5M2FNUZ, 13},
};

Location location_of(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return Location::host();
    case kDLCUDA: return Location::cuda(device.device_id);
    default:
      throw Error("the tensor is on DLPack's device type {}, and must be on kDLCPU or kDLCUDA",
                  static_cast<int>(device.device_type));
  }
}

/// The tensor that this would be if it had no strides.
Tensor ignoring_strides(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  if (tensor.ndim < 0) throw Error("the tensor has a negative rank, {}", tensor.ndim);
  if (tensor.ndim > 0 && tensor.shape == nullptr) throw Error("the tensor's shape is a null pointer");
  void* first = tensor.data == nullptr ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  return {dtype_from_dlpack(tensor.dtype),
          {tensor.shape, tensor.shape + tensor.ndim},
          first,
          std::move(owner),
          location_of(tensor.device)};
}

std::vector<int64_t> byte_strides(const DLTensor& tensor) {
  std::vector<int64_t> strides(tensor.strides, tensor.strides + tensor.ndim);
  // Unsigned, since an axis of extent 1 may have any stride at all.
  for (int64_t& stride : strides) stride = static_cast<uint64_t>(stride) * (tensor.dtype.bits / 8);
  return strides;
}

}  // namespace

DType dtype_from_dlpack(DLDataType dtype) {
  for (const TypeCode& entry : kTypeCodes) {
    if (entry.code == dtype.code && bits_of(entry.dtype) == dtype.bits && dtype.lanes == 1)
      return entry.dtype;
  }
  throw Error("the DLPack dtype with code {}, {} bits and {} lanes is not supported", dtype.code, dtype.bits,
              dtype.lanes);
}

DLDataType dtype_to_dlpack(DType dtype) {
  if (dtype == DType::String) return {kDLOpaqueHandle, 64, 1};
  for (const TypeCode& entry : kTypeCodes) {
    if (entry.dtype == dtype) return {entry.code, static_cast<uint8_t>(bits_of(dtype)), 1};
  }
  throw Error("{} cannot pass through DLPack, which packs it; cast it to a whole byte", name_of(dtype));
}

Tensor from_dlpack(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  if (!location_of(tensor.device).is_host()) return view_dlpack(tensor, std::move(owner));
  Tensor plain = ignoring_strides(tensor, owner);
  if (tensor.strides != nullptr)
    return from_strided(plain.dtype(), plain.shape(), plain.data(), byte_strides(tensor), std::move(owner));
  if (reinterpret_cast<uintptr_t>(plain.data()) % size_of(plain.dtype()) != 0) return plain.clone();
  return plain;
}

Tensor view_dlpack(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  Tensor plain = ignoring_strides(tensor, std::move(owner));
  if (tensor.strides != nullptr && !is_row_major(plain.dtype(), plain.shape(), byte_strides(tensor)))
    throw Error("a tensor that is written to, or is on a GPU, must be row-major, with no gaps");
  return plain;
}

DLTensor to_dlpack(const Tensor& tensor) {
  return {.data = tensor.data(),
          .device = {tensor.location().is_host() ? kDLCPU : kDLCUDA, tensor.location().index},
          .ndim = static_cast<int>(tensor.shape().size()),
          .dtype = dtype_to_dlpack(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().data())};
}

DLManagedTensor* to_managed_dlpack(Tensor tensor) {
  struct Holder {
    Tensor tensor;
    std::vector<int64_t> strides;
    DLManagedTensor managed;
  };
  auto holder = std::make_unique<Holder>();
  holder->tensor = std::move(tensor);
  holder->managed = {to_dlpack(holder->tensor), holder.get(),
                     [](DLManagedTensor* self) { delete static_cast<Holder*>(self->manager_ctx); }};
  // Later versions of DLPack require strides even of a row-major tensor.
  const std::vector<int64_t>& shape = holder->tensor.shape();
  holder->strides.assign(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    holder->strides[axis - 2] = holder->strides[axis - 1] * shape[axis - 1];
  holder->managed.dl_tensor.strides = holder->strides.data();
  return &holder.release()->managed;
}

}  // namespace ingot::runtime
