#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What the compiler makes for a GPU. Artifacts store these structs field by field.

namespace ingot::runtime::cuda {

/// The threads that run one task of a kernel.
struct BlockShape {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

/// A GPU kernel. Its grid has one dimension, with a block for each task, because the other two dimensions
/// would limit a symbolic extent to 65535. Every parameter has 64 bits. They are, in order:
///
/// - The buffers. Each starts on a multiple of `kBufferAlignment`, and one that is written overlaps no other.
/// - The scalars.
/// - The address of a status word, and a tag. A thread that meets failure n sets the word to tag + n, unless
///   it is set already, and carries on. So the host need not wait after each launch to learn the first
///   failure.
struct KernelCode {
  std::string symbol;
  BlockShape block;
  /// Whether it ever sets the status word: 0 or 1.
  uint8_t may_fail = 0;
  /// The shared memory that a launch gives it, beside what it declares.
  uint32_t dynamic_shared_bytes = 0;
};

struct ModuleCode {
  std::vector<KernelCode> kernels;
  std::string ptx;
  /// The same, assembled, which spares the driver that work. May be empty.
  std::string cubin;
};

inline constexpr int64_t kBufferAlignment = 16;
inline constexpr int64_t kMostTasks = (int64_t{1} << 31) - 1;

struct Code {
  /// 80 for sm_80. The PTX runs on that and all later GPUs.
  int32_t architecture = 0;
  std::vector<ModuleCode> modules;
};

}  // namespace ingot::runtime::cuda
