"""The runtime declares what it uses of the driver and cuBLASLt. This compares that with NVIDIA's headers."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"

CONSTANTS = {
    "kErrorOutOfMemory": "CUDA_ERROR_OUT_OF_MEMORY",
    "kErrorNoDevice": "CUDA_ERROR_NO_DEVICE",
    "kAttributeCapabilityMajor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
    "kAttributeCapabilityMinor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    "kAttributeDynamicSharedBytes": "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "kJitErrorLog": "CU_JIT_ERROR_LOG_BUFFER",
    "kJitErrorLogBytes": "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES",
    "kDeviceMemory": "CU_MEMORYTYPE_DEVICE",
    "kStreamNonBlocking": "CU_STREAM_NON_BLOCKING",
    "kEventDefault": "CU_EVENT_DEFAULT",
    "kTypeF32": "CUDA_R_32F",
    "kTypeF64": "CUDA_R_64F",
    "kTypeF16": "CUDA_R_16F",
    "kTypeBF16": "CUDA_R_16BF",
    "kComputeF32": "CUBLAS_COMPUTE_32F",
    "kComputeF64": "CUBLAS_COMPUTE_64F",
    "kComputeTF32": "CUBLAS_COMPUTE_32F_FAST_TF32",
    "kAsStored": "CUBLAS_OP_N",
    "kTransposed": "CUBLAS_OP_T",
    "kEpilogueNone": "CUBLASLT_EPILOGUE_DEFAULT",
    "kEpilogueBias": "CUBLASLT_EPILOGUE_BIAS",
    "kEpilogueGelu": "CUBLASLT_EPILOGUE_GELU",
    "kMatmulTransposeA.number": "CUBLASLT_MATMUL_DESC_TRANSA",
    "kMatmulTransposeB.number": "CUBLASLT_MATMUL_DESC_TRANSB",
    "kMatmulEpilogue.number": "CUBLASLT_MATMUL_DESC_EPILOGUE",
    "kMatmulBias.number": "CUBLASLT_MATMUL_DESC_BIAS_POINTER",
    "kLayoutBatch.number": "CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT",
    "kLayoutBatchStride.number": "CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET",
    "kPreferenceWorkspaceBytes.number": "CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES",
    "kPreferenceReductions.number": "CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK",
    "kReduceInComputeType": "CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE",
    **{
        f"kPreferenceAlignments[{index}].number": f"CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_{matrix}_BYTES"
        for index, matrix in enumerate("ABCD")
    },
    "sizeof(Algorithm)": "sizeof(cublasLtMatmulAlgo_t)",
    "sizeof(Heuristic)": "sizeof(cublasLtMatmulHeuristicResult_t)",
    "offsetof(Heuristic, status)": "offsetof(cublasLtMatmulHeuristicResult_t, state)",
    "sizeof(Launch)": "sizeof(CUDA_KERNEL_NODE_PARAMS_v1)",
    **{
        f"offsetof(Launch, {ours})": f"offsetof(CUDA_KERNEL_NODE_PARAMS_v1, {theirs})"
        for ours, theirs in [
            ("function", "func"),
            ("grid", "gridDimX"),
            ("block", "blockDimX"),
            ("shared_bytes", "sharedMemBytes"),
            ("arguments", "kernelParams"),
        ]
    },
    "sizeof(Copy)": "sizeof(CUDA_MEMCPY3D)",
    **{
        f"offsetof(Copy, {ours})": f"offsetof(CUDA_MEMCPY3D, {theirs})"
        for ours, theirs in [
            ("source.memory", "srcMemoryType"),
            ("source.device", "srcDevice"),
            ("destination.memory", "dstMemoryType"),
            ("destination.device", "dstDevice"),
            ("source.pitch", "srcPitch"),
            ("source.height", "srcHeight"),
            ("destination.pitch", "dstPitch"),
            ("destination.height", "dstHeight"),
            ("row_bytes", "WidthInBytes"),
            ("height", "Height"),
            ("depth", "Depth"),
        ]
    },
}

PRELUDE = """
#include <cuda.h>
#include <cublasLt.h>
#include <type_traits>
#include "runtime/cuda/cublas_api.h"
using namespace ingot::runtime::cuda;

template <typename Ours, typename Theirs>
constexpr bool is_passed_alike() {
  using OurTarget = std::remove_pointer_t<Ours>;
  using TheirTarget = std::remove_pointer_t<Theirs>;
  if constexpr (std::is_scalar_v<OurTarget> && std::is_pointer_v<Ours>) {
    return std::is_pointer_v<Theirs> && is_passed_alike<OurTarget, TheirTarget>();
  } else {
    return sizeof(Ours) == sizeof(Theirs) &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <typename Class, typename... Ours, typename Status, typename... Theirs>
constexpr bool matches(Entry<Ours...> Class::*, Status (*)(Theirs...)) {
  return sizeof(Status) == sizeof(int) && (is_passed_alike<Ours, Theirs>() && ...);
}
"""


@pytest.mark.skipif(not (INCLUDE / "cublasLt.h").exists(), reason="the CUDA toolkit is not installed")
def test_declarations_match_the_toolkit():
    checks = [f"static_assert(long({ours}) == long({theirs}));" for ours, theirs in CONSTANTS.items()]
    for owner, header in [("Driver", "driver_api.h"), ("CublasLibrary", "cublas_api.h")]:
        text = (ROOT / "runtime/cuda" / header).read_text()
        for constant in re.findall(r"constexpr \S+(?: void\*>)? (k\w+)", text):
            assert any(re.match(rf"{constant}\b", ours) for ours in CONSTANTS), constant
        entries = re.findall(r'(\w+)\{\s*\*this,\s*"(\w+)"\}', text)
        assert len(entries) == text.count("*this")
        checks += [f"static_assert(matches(&{owner}::{member}, &{name}));" for member, name in entries]
        # A name that cuda.h redirects is that of an older version. These two are in more drivers.
        checks += [
            f"#ifdef {name}\n#error {name} is out of date\n#endif"
            for _, name in entries
            if name not in ("cuEventElapsedTime", "cuGraphAddKernelNode")
        ]
    command = ["c++", "-std=c++20", "-fsyntax-only", "-I", ROOT, "-isystem", INCLUDE, "-x", "c++", "-"]
    source = PRELUDE + "\n".join(checks)
    result = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr
