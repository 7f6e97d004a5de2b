// The driver API's modules and launches.

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/cuda/stand_in/driver/graph.h"
#include "tests/cuda/stand_in/instructions/decoder.h"
#include "tests/cuda/stand_in/machine/grid.h"

namespace ingot::stand_in {
namespace {

constexpr int kUsualSharedBytes = 48 << 10;

struct Module : Object {
  std::string text;
  syntax::Module syntax;
  GlobalAddresses globals;
  std::map<std::string_view, Handle> functions;
  int device;
};

struct Function : Object {
  std::shared_ptr<const Module> module;
  Kernel kernel;
  uint64_t most_dynamic_shared_bytes;
};

/// The newest PTX that a driver can compile: 85 for version 8.5.
int newest_ptx(int driver_version) {
  const int minor = driver_version % 1000 / 10;
  return 10 * (driver_version / 1000 - 4) + (driver_version / 1000 == 12 && minor >= 6 ? minor - 1 : minor);
}

uint64_t place_variable(GlobalMemory& memory, const syntax::Variable& variable) {
  const uint64_t address = memory.allocate(variable.bytes);
  std::memset(memory.write(address, variable.bytes), 0, variable.bytes);
  const size_t size = variable.type->bytes();
  for (size_t i = 0; i < variable.initial_values.size(); ++i) {
    if (!variable.initial_values[i].name.empty())
      stop(Status::InvalidPtx, "the stand-in cannot initialise {} with an address", variable.name);
    std::memcpy(memory.write(address + i * size, size), &variable.initial_values[i].value, size);
  }
  return address;
}

Handle load(Driver& driver, const char* image) {
  if (std::strncmp(image, "\177ELF", 4) == 0 || std::strncmp(image, "\x50\xed\x55\xba", 4) == 0)
    stop(Status::NoBinaryForGpu, "the stand-in runs PTX only");
  const auto module = std::make_shared<Module>();
  module->text = image;
  module->syntax = syntax::parse(module->text);
  module->device = context_stack().back();
  if (module->syntax.version > newest_ptx(settings().driver_version))
    stop(Status::UnsupportedPtxVersion, "the PTX is of a version that this driver does not know");
  if (module->syntax.target > settings().capability)
    stop(Status::InvalidPtx, "the PTX is for sm_{}, but the device is sm_{}", module->syntax.target,
         settings().capability);
  for (const syntax::Variable& variable : module->syntax.variables) {
    if (variable.space != Space::Shared)
      module->globals[variable.name] = place_variable(driver.memory, variable);
  }
  for (const syntax::Function& entry : module->syntax.functions) {
    if (!entry.is_entry) continue;
    const auto function = std::make_shared<Function>();
    function->module = module;
    function->kernel = decode_kernel(module->syntax, entry, module->globals);
    const uint64_t shared_bytes = function->kernel.shared.bytes;
    if (shared_bytes > kUsualSharedBytes)
      stop(Status::InvalidPtx, "kernel {} declares {} bytes of shared memory", entry.name, shared_bytes);
    function->most_dynamic_shared_bytes = kUsualSharedBytes - shared_bytes;
    module->functions[entry.name] = driver.add(function);
  }
  return driver.add(module);
}

void write_error_log(const char* message, unsigned count, const int* options, void** values) {
  constexpr int kErrorLog = 5;
  constexpr int kErrorLogBytes = 6;
  const size_t log = std::find(options, options + count, kErrorLog) - options;
  const size_t size = std::find(options, options + count, kErrorLogBytes) - options;
  if (log == count || size == count) return;
  char* const text = static_cast<char*>(values[log]);
  std::snprintf(text, reinterpret_cast<uintptr_t>(values[size]), "%s", message);
  values[size] = reinterpret_cast<void*>(std::strlen(text));
}

void check_limits(const Function& function, const Launch& launch) {
  const syntax::Function& entry = *function.kernel.source;
  const auto check = [&](bool holds, const char* what, const Extents& extents) {
    if (!holds) {
      stop(Status::InvalidValue, "kernel {} cannot have a {} of {} x {} x {}", entry.name, what, extents[0],
           extents[1], extents[2]);
    }
  };
  const Extents& grid = launch.grid;
  const Extents& block = launch.block;
  check(std::ranges::min(grid) > 0 && grid[0] <= INT32_MAX && std::max(grid[1], grid[2]) <= 65535, "grid",
        grid);
  check(volume(block) > 0 && std::ranges::max(block) <= 1024 && block[2] <= 64 && volume(block) <= 1024,
        "block", block);
  check(volume(entry.most_threads) == 0 || volume(block) <= volume(entry.most_threads), "block", block);
  check(volume(entry.required_threads) == 0 || block == entry.required_threads, "block", block);
  if (launch.dynamic_shared_bytes > function.most_dynamic_shared_bytes) {
    stop(Status::InvalidValue, "kernel {} may have {} bytes of dynamic shared memory, but not {}", entry.name,
         function.most_dynamic_shared_bytes, launch.dynamic_shared_bytes);
  }
  if (function.module->device != context_stack().back())
    stop(Status::InvalidHandle, "kernel {} was loaded on another device", entry.name);
}

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct Call {
  Handle function;
  Extents grid, block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

/// Checks a call, and copies its arguments.
Work prepare(Driver& driver, const Call& call) {
  const Function& function = *driver.find<Function>(call.function);
  Launch launch{call.grid, call.block, call.shared_bytes, {}, settings().counts_conflicts};
  check_limits(function, launch);
  if (call.extra != nullptr) stop(Status::NotSupported, "the stand-in takes arguments only one by one");
  void** argument = call.arguments;
  for (const auto [start, bytes] : function.kernel.parameters) {
    if (argument == nullptr) stop(Status::InvalidValue, "the kernel needs arguments");
    launch.arguments.resize(start + bytes);
    std::memcpy(&launch.arguments[start], *argument++, bytes);
  }
  // Before PTX 8.1, parameters had to fit 4 KB.
  if (launch.arguments.size() > (function.module->syntax.version < 81 ? 4096 : 32764))
    stop(Status::InvalidValue, "the kernel has {} bytes of parameters", launch.arguments.size());
  // By its handle, so that replaying a graph whose module is gone fails.
  return [handle = call.function, launch, &driver] {
    run_grid(driver.find<Function>(handle)->kernel, launch, driver.memory);
  };
}

}  // namespace

STAND_IN_ENTRY Status cuModuleLoadDataEx(Handle* module, const char* image, unsigned count, int* options,
                                         void** values) {
  return enter_context(__func__, [&](Driver& driver) {
    try {
      *module = load(driver, image);
    } catch (const Fault& fault) {
      write_error_log(fault.what(), count, options, values);
      throw;
    }
  });
}

STAND_IN_ENTRY Status cuModuleUnload(Handle handle) {
  return enter_context(__func__, [&](Driver& driver) {
    const auto module = driver.find<Module>(handle);
    driver.finish_all();
    for (const auto& [name, function] : module->functions) driver.remove(function);
    for (const auto& [name, address] : module->globals) driver.memory.release(address);
    driver.remove(handle);
  });
}

STAND_IN_ENTRY Status cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return enter_context(__func__, [&](Driver& driver) {
    const auto& functions = driver.find<Module>(module)->functions;
    if (!functions.contains(name)) stop(Status::NotFound, "the module has no kernel {}", name);
    *function = functions.at(name);
  });
}

STAND_IN_ENTRY Status cuFuncSetAttribute(Handle handle, int attribute, int value) {
  return enter_context(__func__, [&](Driver& driver) {
    constexpr int kMostDynamicSharedBytes = 8;
    Function& function = *driver.find<Function>(handle);
    if (attribute != kMostDynamicSharedBytes)
      stop(Status::InvalidValue, "the stand-in does not know the function attribute {}", attribute);
    if (value < 0 || value + function.kernel.shared.bytes > settings().shared_bytes_per_block())
      stop(Status::InvalidValue, "the device has no room for {} bytes of dynamic shared memory", value);
    function.most_dynamic_shared_bytes = value;
  });
}

STAND_IN_ENTRY Status cuLaunchKernel(Handle handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                     unsigned block_x, unsigned block_y, unsigned block_z,
                                     unsigned shared_bytes, Handle stream, void** arguments, void** extra) {
  return enter_context(__func__, [&](Driver& driver) {
    const Call call{handle, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, arguments,
                    extra};
    driver.enqueue(stream, prepare(driver, call));
  });
}

STAND_IN_ENTRY Status cuGraphAddKernelNode(Handle* node, Handle graph, const Handle* dependencies,
                                           size_t count, const Call* call) {
  return enter_context(__func__, [&](Driver& driver) {
    *node = add_node(driver, graph, {dependencies, count}, prepare(driver, *call));
  });
}

}  // namespace ingot::stand_in
