// The part of cuBLASLt that multiplies column-major matrices of floats. The numbers are those of cublasLt.h.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "tests/cuda/stand_in/cublas/product.h"
#include "tests/cuda/stand_in/driver/driver.h"

namespace ingot::stand_in {
namespace {

enum class CublasStatus : int {
  Success = 0,
  NotInitialized = 1,
  InvalidValue = 7,
  ExecutionFailed = 13,
  NotSupported = 15
};
enum ComputeType : int32_t { kCompute32 = 68, kCompute64 = 70, kComputeTf32 = 77 };
enum Epilogue : uint32_t { kDefault = 1, kRelu = 2, kBias = 4, kGelu = 32 };

/// Every algorithm asks for this much if it may, so that a caller must really provide it.
constexpr uint64_t kWorkspaceBytes = 1024;

struct Library : Object {};

struct Description : Object {
  int32_t compute_type;
  const Type* scale_type;
  std::array<int32_t, 2> operations{};
  uint32_t epilogue = kDefault;
  uint64_t bias = 0;
};

struct MatrixLayout : Object {
  Matrices matrices;
};

/// What a caller promises when it asks for an algorithm, and must keep to when it uses that.
struct Algorithm {
  uint64_t workspace_bytes = 0;
  std::array<uint32_t, 4> alignments{256, 256, 256, 256};
  /// That of the pointer which the description held at the time.
  uint32_t bias_alignment = 256;
  /// It only narrows the choice of algorithms.
  uint32_t reduction_schemes = 0;
};

struct Preference : Object {
  Algorithm promises;
};

struct HeuristicResult {
  Algorithm algorithm;
  std::byte rest_of_algorithm[64 - sizeof(Algorithm)];
  size_t workspace_bytes;
  CublasStatus state;
  float waves;
  int reserved[4];
};

std::string last_message;

CublasStatus enter_library(const char* name, const std::function<void(Driver&)>& body) {
  const Status status = enter(name, [&](Driver& driver) {
    try {
      body(driver);
    } catch (const Fault& fault) {
      last_message = fault.what();
      throw;
    }
  });
  switch (status) {
    case Status::Success: return CublasStatus::Success;
    case Status::NotInitialized:
    case Status::InvalidContext: return CublasStatus::NotInitialized;
    case Status::InvalidValue:
    case Status::InvalidHandle: return CublasStatus::InvalidValue;
    case Status::NotSupported: return CublasStatus::NotSupported;
    default: return CublasStatus::ExecutionFailed;
  }
}

/// Whether INGOT_STAND_IN_REFUSAL asks for this one of the ways in which the real library turns down a valid
/// product.
bool refuses_by(std::string_view way) {
  const char* wanted = std::getenv("INGOT_STAND_IN_REFUSAL");
  return wanted != nullptr && way == wanted;
}

/// For the calls whose failure a caller may get round. A mistake in one ends the context, or it would pass
/// for a refusal and never be seen.
CublasStatus enter_strictly(const char* name, const std::function<void(Driver&)>& body) {
  return enter_library(name, [&](Driver& driver) {
    try {
      body(driver);
    } catch (const Fault& fault) {
      driver.end_context(fault);
      throw;
    }
  });
}

template <typename T>
CublasStatus destroy(const char* name, Handle handle) {
  return enter_library(name, [&](Driver& driver) {
    driver.find<T>(handle);
    driver.remove(handle);
  });
}

const Type* type_of(int data_type) {
  const std::map<int, std::string_view> names{{0, "f32"}, {1, "f64"}, {2, "f16"}, {14, "bf16"}};
  if (!names.contains(data_type))
    stop(Status::NotSupported, "the stand-in lacks the data type {}", data_type);
  return find_type(names.at(data_type));
}

template <typename T>
void assign(T& field, const void* value, size_t bytes) {
  if (value == nullptr || bytes != sizeof field)
    stop(Status::InvalidValue, "the attribute has {} bytes, not {}", sizeof field, bytes);
  std::memcpy(&field, value, bytes);
}

[[noreturn]] void unknown_attribute(int attribute) {
  stop(Status::NotSupported, "the stand-in lacks the attribute {}", attribute);
}

void check_types(const Description& description, const Product& product) {
  const Type* input = product.a.type;
  const Type* output = product.d.type;
  const bool is_double = input->bits == 64;
  const bool fits_compute_type =
      is_double ? description.compute_type == kCompute64
                : description.compute_type == kCompute32 || (product.uses_tf32 && input->bits == 32);
  if (!fits_compute_type || description.scale_type != find_type(is_double ? "f64" : "f32") ||
      product.b.type != input || product.c.type != output ||
      (output != input && (input->bits != 16 || output->bits != 32))) {
    stop(Status::NotSupported, "there is no product of {} and {} that gives {} with compute type {}",
         input->name, product.b.type->name, output->name, description.compute_type);
  }
  if (input->name == "bf16" && settings().capability < 80) stop(Status::NotSupported, "bf16 needs sm_80");
}

void check_shapes(const Product& product) {
  const Matrices& d = product.d;
  for (const Matrices* matrices : {&product.a, &product.b, &product.c, &d}) {
    if (matrices->leading_dimension < std::max<int64_t>(matrices->rows, 1)) {
      stop(Status::InvalidValue, "a matrix of {} rows cannot have the leading dimension {}", matrices->rows,
           matrices->leading_dimension);
    }
    if (matrices->count < 1 || matrices->count != d.count)
      stop(Status::InvalidValue, "the batch counts differ");
  }
  if (product.a.height() != d.rows || product.b.width() != d.columns ||
      product.a.width() != product.b.height() || product.c.rows != d.rows || product.c.columns != d.columns) {
    stop(Status::InvalidValue, "{}x{} times {}x{} plus {}x{} does not give {}x{}", product.a.height(),
         product.a.width(), product.b.height(), product.b.width(), product.c.rows, product.c.columns, d.rows,
         d.columns);
  }
  if (d.count > 1 && d.batch_stride == 0) stop(Status::InvalidValue, "the results of the batch overlap");
}

/// A checked product that still lacks its addresses and factors.
Product describe(const Driver& driver, Handle library, const Description& description,
                 std::array<Handle, 4> layouts) {
  driver.require_context();
  driver.find<Library>(library);
  const auto matrices = [&](int i) { return driver.find<MatrixLayout>(layouts[i])->matrices; };
  Product product{matrices(0), matrices(1), matrices(2), matrices(3)};
  for (const int32_t operation : description.operations) {
    if (operation < 0 || operation > 2) stop(Status::InvalidValue, "{} is no operation", operation);
  }
  product.a.is_transposed = description.operations[0] != 0;
  product.b.is_transposed = description.operations[1] != 0;
  product.uses_tf32 = description.compute_type == kComputeTf32;
  const uint32_t activation = description.epilogue & ~kBias;
  if (description.epilogue != kDefault && description.epilogue != kBias && activation != kRelu &&
      activation != kGelu)
    stop(Status::NotSupported, "the stand-in lacks the epilogue {}", description.epilogue);
  product.activation = activation == kRelu   ? Activation::Relu
                       : activation == kGelu ? Activation::Gelu
                                             : Activation::None;
  check_types(description, product);
  check_shapes(product);
  return product;
}

void check_addresses(const Product& product, const Algorithm* algorithm) {
  const std::array operands{&product.a, &product.b, &product.c, &product.d};
  for (int i = 0; i < 4; ++i) {
    const uint32_t alignment =
        std::max<uint32_t>(algorithm != nullptr ? algorithm->alignments[i] : 1, operands[i]->type->bytes());
    if (operands[i]->address % alignment != 0)
      stop(Status::NotSupported, "{} is not aligned to the {} bytes that were promised", "ABCD"[i],
           alignment);
  }
  if (algorithm != nullptr && product.bias % algorithm->bias_alignment != 0)
    stop(Status::NotSupported, "the bias is less aligned than when the algorithm was chosen");
  if (product.c.address == product.d.address && (product.c.leading_dimension != product.d.leading_dimension ||
                                                 product.c.batch_stride != product.d.batch_stride)) {
    stop(Status::InvalidValue, "C and D are the same matrix with different layouts");
  }
}

double read_scale(const Type& type, const void* value) {
  return type.bits == 64 ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
}

}  // namespace

/// Unlike the real library's, the text says what went wrong the last time.
STAND_IN_ENTRY const char* cublasLtGetStatusString(CublasStatus status) {
  return status == CublasStatus::Success ? "success" : last_message.c_str();
}

STAND_IN_ENTRY CublasStatus cublasLtCreate(Handle* handle) {
  return enter_library(__func__, [&](Driver& driver) {
    driver.require_context();
    driver.forbid_during_capture();
    // Its CUDA runtime needs a driver of the same major version, or a later one.
    if (settings().driver_version / 1000 < STAND_IN_CUBLAS_VERSION)
      stop(Status::NotInitialized, "the driver is too old for cuBLAS {}", STAND_IN_CUBLAS_VERSION);
    *handle = driver.add(std::make_shared<Library>());
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatmulDescCreate(Handle* handle, int compute_type, int scale_type) {
  return enter_library(__func__, [&](Driver& driver) {
    const auto description = std::make_shared<Description>();
    description->compute_type = compute_type;
    description->scale_type = type_of(scale_type);
    *handle = driver.add(description);
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatmulDescSetAttribute(Handle handle, int attribute, const void* value,
                                                           size_t bytes) {
  return enter_library(__func__, [&](Driver& driver) {
    Description& description = *driver.find<Description>(handle);
    switch (attribute) {
      case 3:                                                                      // TRANSA
      case 4: return assign(description.operations[attribute - 3], value, bytes);  // TRANSB
      case 7: return assign(description.epilogue, value, bytes);
      case 8: return assign(description.bias, value, bytes);
      default: unknown_attribute(attribute);
    }
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatrixLayoutCreate(Handle* handle, int data_type, uint64_t rows,
                                                       uint64_t columns, int64_t leading_dimension) {
  return enter_library(__func__, [&](Driver& driver) {
    const auto layout = std::make_shared<MatrixLayout>();
    layout->matrices = {type_of(data_type), rows, columns, leading_dimension};
    *handle = driver.add(layout);
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatrixLayoutSetAttribute(Handle handle, int attribute, const void* value,
                                                             size_t bytes) {
  return enter_library(__func__, [&](Driver& driver) {
    Matrices& matrices = driver.find<MatrixLayout>(handle)->matrices;
    switch (attribute) {
      case 5: return assign(matrices.count, value, bytes);
      case 6: return assign(matrices.batch_stride, value, bytes);
      default: unknown_attribute(attribute);
    }
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatmulPreferenceCreate(Handle* handle) {
  return enter_library(__func__,
                       [&](Driver& driver) { *handle = driver.add(std::make_shared<Preference>()); });
}

STAND_IN_ENTRY CublasStatus cublasLtMatmulPreferenceSetAttribute(Handle handle, int attribute,
                                                                 const void* value, size_t bytes) {
  return enter_library(__func__, [&](Driver& driver) {
    Algorithm& promises = driver.find<Preference>(handle)->promises;
    if (attribute == 1) return assign(promises.workspace_bytes, value, bytes);
    if (attribute == 3) return assign(promises.reduction_schemes, value, bytes);
    if (attribute < 5 || attribute > 8) unknown_attribute(attribute);
    assign(promises.alignments[attribute - 5], value, bytes);
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatmulAlgoGetHeuristic(Handle library, Handle description, Handle a,
                                                           Handle b, Handle c, Handle d, Handle preference,
                                                           int wanted, HeuristicResult* results, int* count) {
  if (refuses_by("search_fails")) return CublasStatus::NotSupported;
  return enter_strictly(__func__, [&](Driver& driver) {
    if (wanted < 1) stop(Status::InvalidValue, "at least one algorithm must be asked for");
    describe(driver, library, *driver.find<Description>(description), {a, b, c, d});
    Algorithm algorithm = driver.find<Preference>(preference)->promises;
    algorithm.workspace_bytes = std::min(algorithm.workspace_bytes, kWorkspaceBytes);
    algorithm.bias_alignment = 1 << std::countr_zero(driver.find<Description>(description)->bias | 256);
    results[0] = {.algorithm = algorithm, .workspace_bytes = algorithm.workspace_bytes, .waves = 1};
    const bool has_epilogue = driver.find<Description>(description)->epilogue != kDefault;
    *count = refuses_by("none_found") || (has_epilogue && refuses_by("no_epilogue")) ? 0 : 1;
  });
}

STAND_IN_ENTRY CublasStatus cublasLtMatmul(Handle library, Handle handle, const void* alpha, uint64_t a,
                                           Handle a_layout, uint64_t b, Handle b_layout, const void* beta,
                                           uint64_t c, Handle c_layout, uint64_t d, Handle d_layout,
                                           const Algorithm* algorithm, uint64_t workspace,
                                           size_t workspace_bytes, Handle stream) {
  if (refuses_by("call_unsupported")) return CublasStatus::NotSupported;
  if (refuses_by("launch_fails")) return CublasStatus::ExecutionFailed;
  return enter_strictly(__func__, [&](Driver& driver) {
    const Description& description = *driver.find<Description>(handle);
    Product product = describe(driver, library, description, {a_layout, b_layout, c_layout, d_layout});
    product.a.address = a;
    product.b.address = b;
    product.c.address = c;
    product.d.address = d;
    product.alpha = read_scale(*description.scale_type, alpha);
    product.beta = read_scale(*description.scale_type, beta);
    if ((description.epilogue & kBias) != 0) {
      if (description.bias == 0) stop(Status::InvalidValue, "the epilogue needs a bias");
      product.bias = description.bias;
    }
    check_addresses(product, algorithm);
    if (workspace % 256 != 0 || (algorithm != nullptr && workspace_bytes < algorithm->workspace_bytes))
      stop(Status::InvalidValue, "the workspace is too small, or not aligned to 256 bytes");
    driver.enqueue(stream, [=, &driver] {
      if (workspace_bytes > 0) driver.memory.check_bounds(workspace, workspace_bytes);
      multiply(product, driver.memory);
    });
  });
}

STAND_IN_ENTRY CublasStatus cublasLtDestroy(Handle handle) { return destroy<Library>(__func__, handle); }
STAND_IN_ENTRY CublasStatus cublasLtMatmulDescDestroy(Handle handle) {
  return destroy<Description>(__func__, handle);
}
STAND_IN_ENTRY CublasStatus cublasLtMatrixLayoutDestroy(Handle handle) {
  return destroy<MatrixLayout>(__func__, handle);
}
STAND_IN_ENTRY CublasStatus cublasLtMatmulPreferenceDestroy(Handle handle) {
  return destroy<Preference>(__func__, handle);
}

}  // namespace ingot::stand_in
