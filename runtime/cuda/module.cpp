#include "runtime/cuda/module.h"

#include <array>
#include <bit>

#include "runtime/cuda/cublas_api.h"

namespace ingot::runtime::cuda {
namespace {

class CudaModule final : public Module {
 public:
  CudaModule(const Code& code, Context& context) {
    if (context.architecture() < code.architecture) {
      throw Error("the model was compiled for sm_{}, and {} is only sm_{}: compile it for an older target",
                  code.architecture, context.title(), context.architecture());
    }
    const Context::Scope scope(context);
    const Driver& driver = context.driver();
    for (const ModuleCode& module : code.modules) {
      modules_.push_back(load_image(context, module));
      for (const auto& [symbol, block, may_fail, shared_bytes] : module.kernels) {
        Kernel& kernel = kernels_[symbol] = {
            .block = block, .may_fail = may_fail != 0, .dynamic_shared_bytes = shared_bytes};
        driver.get_function(&kernel.function, modules_.back().get(), symbol.c_str());
        if (shared_bytes > 0)
          driver.set_function_attribute(kernel.function, kAttributeDynamicSharedBytes,
                                        static_cast<int>(shared_bytes));
      }
    }
  }

  void* find_kernel(const std::string& symbol) const override {
    const std::scoped_lock lock(mutex_);
    if (!kernels_.contains(symbol)) {
      const std::optional<Product> product = parse_product(symbol);
      if (!product) throw Error("the GPU code has no kernel \"{}\"", symbol);
      CublasLibrary::get();  // If it is missing, say so now and not in the middle of a run.
      kernels_[symbol].product = product;
    }
    return &kernels_[symbol];
  }

 private:
  std::vector<std::shared_ptr<ModuleHandle>> modules_;
  /// Products join the kernels as they are asked for.
  mutable std::mutex mutex_;
  mutable std::map<std::string, Kernel> kernels_;
};

}  // namespace

std::shared_ptr<ModuleHandle> load_image(Context& context, const ModuleCode& code) {
  const Driver& driver = context.driver();
  ModuleHandle* module = nullptr;
  // A cubin suits one generation of GPUs, and no driver older than its assembler. The PTX suits the rest.
  if (!code.cubin.empty() && driver.load_module.attempt(&module, code.cubin.data(), 0, nullptr, nullptr) == 0)
    return context.own(module, driver.unload_module);
  std::array<char, 2048> log{};
  std::array options{kJitErrorLog, kJitErrorLogBytes};
  std::array values{static_cast<void*>(log.data()), std::bit_cast<void*>(log.size() - 1)};
  const int status =
      driver.load_module.attempt(&module, code.ptx.c_str(), options.size(), options.data(), values.data());
  if (status != 0) {
    throw Error("the NVIDIA driver cannot load the GPU code: {}{}{}", driver.describe(status),
                log[0] == 0 ? "" : "\n", log.data());
  }
  return context.own(module, driver.unload_module);
}

std::unique_ptr<Module> load_module(const Code& code, int gpu) {
  return std::make_unique<CudaModule>(code, Context::of(gpu));
}

}  // namespace ingot::runtime::cuda
