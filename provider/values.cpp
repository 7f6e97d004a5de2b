#include "provider/values.h"

#include <cstring>

#include "frontend/onnx/element_types.h"
#include "frontend/onnx/storage.h"
#include "runtime/core/strings.h"

namespace ingot::provider {
namespace {

Tensor read_strings(Ort::ConstValue value, const Ort::TensorTypeAndShapeInfo& type) {
  std::string text(value.GetStringTensorDataLength(), '\0');
  std::vector<size_t> starts(type.GetElementCount());
  if (!starts.empty()) value.GetStringTensorContent(text.data(), text.size(), starts.data(), starts.size());
  starts.push_back(text.size());
  std::vector<std::string_view> strings;
  for (size_t index = 0; index + 1 < starts.size(); ++index)
    strings.emplace_back(text.data() + starts[index], starts[index + 1] - starts[index]);
  return runtime::make_strings(type.GetShape(), strings);
}

}  // namespace

Tensor read_constant(Ort::ConstValue value, std::shared_ptr<const void> owner) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const DType dtype = frontend::dtype_from_onnx(type.GetElementType());
  if (dtype == DType::String) return read_strings(value, type);
  return frontend::decode_tensor(dtype, type.GetShape(),
                                 {value.GetTensorRawData(), value.GetTensorSizeInBytes(), std::move(owner)});
}

Tensor borrow(Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const DType dtype = frontend::dtype_from_onnx(type.GetElementType());
  if (dtype == DType::String) return read_strings(value, type);
  Tensor tensor(dtype, type.GetShape(), const_cast<void*>(value.GetTensorRawData()), nullptr);
  if (reinterpret_cast<uintptr_t>(tensor.data()) % size_of(dtype) != 0) return tensor.clone();
  return tensor;
}

Ort::Value lend(const Tensor& tensor) {
  return Ort::Value::CreateTensor(
      Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault), tensor.data(), tensor.bytes(),
      tensor.shape().data(), tensor.shape().size(),
      static_cast<ONNXTensorElementDataType>(frontend::element_type_of(tensor.dtype())));
}

void copy_into(Ort::UnownedValue destination, const Tensor& tensor) {
  if (tensor.dtype() != DType::String) {
    if (tensor.bytes() > 0)
      std::memmove(destination.GetTensorMutableRawData(), tensor.data(), tensor.bytes());
    return;
  }
  for (int64_t index = 0, count = tensor.size(); index < count; ++index) {
    const std::string_view text = tensor.string_at(index);
    text.copy(destination.GetResizedStringTensorElementBuffer(index, text.size()), text.size());
  }
}

}  // namespace ingot::provider
