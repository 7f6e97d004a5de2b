#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/dtype.h"

namespace ingot::frontend {

/// Our dtype for each number of ONNX's TensorProto.DataType.
inline constexpr std::array<std::optional<DType>, 27> kElementTypes{
    std::nullopt,      DType::F32,    DType::U8,         DType::I8,    DType::U16,  DType::I16,
    DType::I32,        DType::I64,    std::nullopt,      DType::Bool,  DType::F16,  DType::F64,
    DType::U32,        DType::U64,    std::nullopt,      std::nullopt, DType::BF16, DType::F8E4M3FN,
    DType::F8E4M3FNUZ, DType::F8E5M2, DType::F8E5M2FNUZ, DType::U4,    DType::I4,   DType::F4E2M1,
    DType::F8E8M0,     DType::U2,     DType::I2};

int element_type_of(DType dtype);
/// Our name for it if we have the dtype, else ONNX's.
std::string element_type_name(int64_t element_type);

}  // namespace ingot::frontend
