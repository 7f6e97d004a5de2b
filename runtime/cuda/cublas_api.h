#pragma once

// The part of cuBLASLt that Ingot uses, declared as in driver_api.h and tested against cublasLt.h.

#include <cstdint>

#include "runtime/cuda/driver_api.h"

namespace ingot::runtime::cuda {

struct CublasHandle;
struct MatmulHandle;
struct LayoutHandle;
struct PreferenceHandle;

struct Algorithm {
  uint64_t opaque[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

inline constexpr int kTypeF32 = 0;
inline constexpr int kTypeF64 = 1;
inline constexpr int kTypeF16 = 2;
inline constexpr int kTypeBF16 = 14;
inline constexpr int kComputeF32 = 68;
inline constexpr int kComputeF64 = 70;
inline constexpr int kComputeTF32 = 77;
inline constexpr int32_t kAsStored = 0;
inline constexpr int32_t kTransposed = 1;
/// An activation's bit and that of the bias combine.
inline constexpr uint32_t kEpilogueNone = 1;
inline constexpr uint32_t kEpilogueBias = 4;
inline constexpr uint32_t kEpilogueGelu = 32;

/// The number of an attribute, with the type that its value must have.
template <typename Value>
struct Attribute {
  int number;
};
inline constexpr Attribute<int32_t> kMatmulTransposeA{3};
inline constexpr Attribute<int32_t> kMatmulTransposeB{4};
inline constexpr Attribute<uint32_t> kMatmulEpilogue{7};
inline constexpr Attribute<const void*> kMatmulBias{8};
inline constexpr Attribute<int32_t> kLayoutBatch{5};
inline constexpr Attribute<int64_t> kLayoutBatchStride{6};
inline constexpr Attribute<uint64_t> kPreferenceWorkspaceBytes{1};
inline constexpr Attribute<uint32_t> kPreferenceReductions{3};
inline constexpr uint32_t kReduceInComputeType = 2;
/// For A, B, C and D.
inline constexpr Attribute<uint32_t> kPreferenceAlignments[] = {{5}, {6}, {7}, {8}};

class CublasLibrary final : public Library {
 public:
  /// Opens it the first time. Throws an Error unless a version that suits the driver is installed.
  static const CublasLibrary& get();
  static bool is_available();

  std::string describe(int status) const override;

  template <typename Handle>
  using Setter = Entry<Handle*, int, const void*, size_t>;

  Entry<CublasHandle**> create{*this, "cublasLtCreate"};
  Entry<CublasHandle*> destroy{*this, "cublasLtDestroy"};
  Entry<MatmulHandle**, int, int> create_matmul{*this, "cublasLtMatmulDescCreate"};
  Entry<MatmulHandle*> destroy_matmul{*this, "cublasLtMatmulDescDestroy"};
  Setter<MatmulHandle> set_matmul{*this, "cublasLtMatmulDescSetAttribute"};
  Entry<LayoutHandle**, int, uint64_t, uint64_t, int64_t> create_layout{*this, "cublasLtMatrixLayoutCreate"};
  Entry<LayoutHandle*> destroy_layout{*this, "cublasLtMatrixLayoutDestroy"};
  Setter<LayoutHandle> set_layout{*this, "cublasLtMatrixLayoutSetAttribute"};
  Entry<PreferenceHandle**> create_preference{*this, "cublasLtMatmulPreferenceCreate"};
  Entry<PreferenceHandle*> destroy_preference{*this, "cublasLtMatmulPreferenceDestroy"};
  Setter<PreferenceHandle> set_preference{*this, "cublasLtMatmulPreferenceSetAttribute"};

  Entry<CublasHandle*, MatmulHandle*, LayoutHandle*, LayoutHandle*, LayoutHandle*, LayoutHandle*,
        PreferenceHandle*, int, Heuristic*, int*>
      get_heuristic{*this, "cublasLtMatmulAlgoGetHeuristic"};
  /// D = alpha A B + beta C. After the description: alpha, A and B with their layouts, beta, C and D with
  /// theirs, the algorithm, the workspace and its size.
  Entry<CublasHandle*, MatmulHandle*, const void*, const void*, LayoutHandle*, const void*, LayoutHandle*,
        const void*, const void*, LayoutHandle*, void*, LayoutHandle*, const Algorithm*, void*, size_t,
        StreamHandle*>
      matmul{*this, "cublasLtMatmul"};

 private:
  explicit CublasLibrary(int driver_version);

  const char* (*status_string_)(int);
};

}  // namespace ingot::runtime::cuda
