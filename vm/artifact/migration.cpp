#include "vm/artifact/migration.h"

#include "runtime/cuda/code.h"
#include "vm/artifact/encoding.h"

namespace ingot::vm {
namespace {

struct KernelInVersion1 {
  std::string symbol;
  runtime::cuda::BlockShape block;
  uint8_t may_fail = 0;
};

struct ModuleInVersion1 {
  std::vector<KernelInVersion1> kernels;
  std::string ptx;
  std::string cubin;
};

}  // namespace

std::string gpu_code_from_version_1(std::span<const std::byte> section) {
  runtime::cuda::Code code;
  std::vector<ModuleInVersion1> modules;
  decode(section, code.architecture, modules);
  for (ModuleInVersion1& old : modules) {
    code.modules.push_back({.ptx = std::move(old.ptx), .cubin = std::move(old.cubin)});
    for (const auto& [symbol, block, may_fail] : old.kernels)
      code.modules.back().kernels.push_back({symbol, block, may_fail});
  }
  return encode(code);
}

}  // namespace ingot::vm
