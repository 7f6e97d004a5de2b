#include "frontend/onnx/element_types.h"

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/core/error.h"

namespace ingot::frontend {
namespace {

/// Our dtype for each number.
constexpr std::array<std::optional<DType>, 27> kElementTypes{
    std::nullopt,      DType::F32,    DType::U8,         DType::I8,    DType::U16,  DType::I16,
    DType::I32,        DType::I64,    DType::String,     DType::Bool,  DType::F16,  DType::F64,
    DType::U32,        DType::U64,    std::nullopt,      std::nullopt, DType::BF16, DType::F8E4M3FN,
    DType::F8E4M3FNUZ, DType::F8E5M2, DType::F8E5M2FNUZ, DType::U4,    DType::I4,   DType::F4E2M1,
    DType::F8E8M0,     DType::U2,     DType::I2};

std::optional<DType> find_dtype(int64_t element_type) {
  return static_cast<uint64_t>(element_type) < kElementTypes.size() ? kElementTypes[element_type]
                                                                    : std::nullopt;
}

}  // namespace

DType dtype_from_onnx(int64_t element_type) {
  if (const std::optional<DType> dtype = find_dtype(element_type)) return *dtype;
  throw Error("tensors of type {} are not supported", element_type_name(element_type));
}

int element_type_of(DType dtype) {
  return static_cast<int>(std::ranges::find(kElementTypes, std::optional(dtype)) - kElementTypes.begin());
}

std::string element_type_name(int64_t element_type) {
  if (const std::optional<DType> dtype = find_dtype(element_type)) return std::string(name_of(*dtype));
  switch (element_type) {
    case 0: return "unknown";
    case 14: return "complex64";
    case 15: return "complex128";
    default: return fmt::format("number {}", element_type);
  }
}

}  // namespace ingot::frontend
