#include "vm/c_api.h"

#include <atomic>
#include <deque>
#include <exception>
#include <mutex>

#include "runtime/core/strings.h"
#include "runtime/cpu/cpu_features.h"
#include "runtime/dlpack.h"
#include "vm/key_value_cache.h"
#include "vm/machine/destinations.h"
#include "vm/machine/loading.h"
#include "vm/machine/output_pool.h"
#include "vm/profile_report.h"

namespace ingot::vm {
namespace {

/// An Error with a status of its own.
struct Failure {
  ingot_status status;
  std::string message;
};

/// The text lies in the exception, since there may be no memory for a copy.
thread_local struct {
  std::exception_ptr exception;
  const char* text = "";
} last_error;

/// Turns exceptions, which must not reach C, into a status and a message.
template <typename Body>
ingot_status guarded(const Body& body) {
  const auto report = [](ingot_status status, const char* message) {
    last_error = {std::current_exception(), message};
    return status;
  };
  try {
    body();
    return INGOT_OK;
  } catch (const Failure& failure) {
    return report(failure.status, failure.message.c_str());
  } catch (const Cancelled& error) {
    return report(INGOT_CANCELLED, error.what());
  } catch (const Error& error) {
    return report(INGOT_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return report(INGOT_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return report(INGOT_INTERNAL_ERROR, error.what());
  }
}

template <typename T>
T* required(T* pointer, const char* argument) {
  if (pointer == nullptr) throw Failure{INGOT_MISUSE, fmt::format("the argument `{}` is null", argument)};
  return pointer;
}

/// Sets a handle to what `make` returns, or to null if that fails.
template <typename Handle, typename Make>
ingot_status create(Handle** handle, const char* argument, const Make& make) {
  return guarded([&] {
    *required(handle, argument) = nullptr;
    *handle = make();
  });
}

std::string_view function_name(const char* name) { return name == nullptr ? kMainFunction : name; }

/// A list of parameters as C sees it. The names point into the executable.
class ParameterList {
 public:
  explicit ParameterList(const std::vector<Parameter>& parameters) {
    for (const Parameter& parameter : parameters) {
      std::vector<int64_t>& shape = shapes_.emplace_back();
      std::vector<const char*>& symbols = symbols_.emplace_back();
      for (const Dimension& dimension : parameter.shape) {
        const auto* symbol = std::get_if<std::string>(&dimension);
        shape.push_back(symbol != nullptr ? -1 : std::get<int64_t>(dimension));
        symbols.push_back(symbol != nullptr ? symbol->c_str() : "");
      }
      parameters_.push_back({parameter.name.c_str(), runtime::dtype_to_dlpack(parameter.dtype),
                             static_cast<int>(shape.size()), shape.data(), symbols.data()});
    }
  }

  const ingot_parameter* data() const { return parameters_.data(); }

 private:
  std::deque<std::vector<int64_t>> shapes_;
  std::deque<std::vector<const char*>> symbols_;
  std::vector<ingot_parameter> parameters_;
};

/// Strings are copied, since C's have no length before them.
Tensor from_c(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  if (tensor.dtype.code != kDLOpaqueHandle || tensor.dtype.bits != 64)
    return runtime::from_dlpack(tensor, std::move(owner));
  DLTensor as_integers = tensor;
  as_integers.dtype.code = kDLUInt;
  const Tensor addresses = runtime::from_dlpack(as_integers);
  std::vector<std::string_view> strings;
  for (const char* text :
       std::span(static_cast<const char* const*>(addresses.host_data()), addresses.size())) {
    if (text == nullptr) throw Error("string {} is a null pointer", strings.size());
    strings.emplace_back(text);
  }
  return runtime::make_strings(addresses.shape(), strings);
}

/// Fills `tensors` from an array that the caller gave as `argument`.
template <typename Convert>
void convert_all(const DLTensor* array, size_t count, const char* argument, const Convert& convert,
                 std::vector<Tensor>& tensors) {
  tensors.clear();
  for (size_t index = 0; index < count; ++index) {
    try {
      tensors.push_back(convert(required(array, argument)[index], nullptr));
    } catch (const Error& error) {
      throw Error("{}[{}]: {}", argument, index, error.what());
    }
  }
}

/// A refusal must come before the last results are let go.
void check_describable(const Signature& signature, const DLTensor* outputs, size_t output_count) {
  check_output_count(signature, output_count);
  for (const Parameter& output : signature.outputs) {
    required(outputs, "outputs");
    runtime::dtype_to_dlpack(output.dtype);
  }
}

Inputs name_inputs(const Signature& signature, const std::vector<Tensor>& inputs) {
  check_inputs(signature, inputs);
  Inputs named;
  for (size_t index = 0; index < inputs.size(); ++index) named[signature.inputs[index].name] = inputs[index];
  return named;
}

/// The outputs that the caller was last told of. Holding them keeps the next run from reusing their memory.
class HeldResults {
 public:
  /// If this throws, the earlier ones are still held.
  void replace(std::span<const Tensor> results, DLTensor* descriptions) {
    next_.assign(results.begin(), results.end());
    std::swap(held_, next_);
    std::ranges::for_each(next_, drop_elements);
    std::ranges::transform(held_, descriptions, runtime::to_dlpack);
  }

  const std::vector<Tensor>& tensors() const { return held_; }

 private:
  std::vector<Tensor> held_;
  std::vector<Tensor> next_;
};

/// Has a VM or a cache to itself for its lifetime. A second thread gets an error, where it would corrupt
/// memory.
class Turn {
 public:
  Turn(std::atomic_flag& is_busy, const char* what) : is_busy_(is_busy) {
    if (is_busy_.test_and_set(std::memory_order_acquire))
      throw Failure{INGOT_MISUSE,
                    fmt::format("another thread is using this {}, which takes one at a time", what)};
  }
  ~Turn() { is_busy_.clear(std::memory_order_release); }

 private:
  std::atomic_flag& is_busy_;
};

}  // namespace
}  // namespace ingot::vm

using namespace ingot;
using namespace ingot::vm;

struct ingot_executable {
  Executable executable;
  mutable std::mutex mutex;
  mutable std::map<const std::vector<Parameter>*, ParameterList> descriptions;  // Made when first asked for.
};

struct ingot_vm {
  VirtualMachine machine;
  std::atomic_flag is_busy;
  std::vector<Tensor> inputs;
  std::vector<Tensor> destinations;
  HeldResults results;
  std::string profile_csv;
};

struct ingot_cache {
  KeyValueCache cache;
  std::atomic_flag is_busy;
  ParameterList inputs{cache.signature().inputs};
  ParameterList outputs{cache.signature().outputs};
};

const char* ingot_last_error() { return last_error.text; }
const char* ingot_version() { return INGOT_VERSION; }

ingot_status ingot_load(const char* path, ingot_executable** executable) {
  return create(executable, "executable", [&] { return new ingot_executable{load(required(path, "path"))}; });
}

ingot_status ingot_load_mapped(const char* path, ingot_executable** executable) {
  return create(executable, "executable",
                [&] { return new ingot_executable{load(required(path, "path"), {.mapped = true})}; });
}

ingot_status ingot_load_from_memory(const void* bytes, size_t size, ingot_ownership ownership,
                                    ingot_executable** executable) {
  return create(executable, "executable", [&] {
    const std::span contents(static_cast<const std::byte*>(required(bytes, "bytes")), size);
    const std::shared_ptr<const void> the_caller(bytes, [](const void*) {});
    return new ingot_executable{load_from_memory(contents, ownership == INGOT_BORROW ? the_caller : nullptr)};
  });
}

void ingot_executable_free(ingot_executable* executable) { delete executable; }

ingot_status ingot_get_signature(const ingot_executable* executable, const char* function,
                                 ingot_signature* signature) {
  return guarded([&] {
    const Signature& own = required(executable, "executable")->executable.signature(function_name(function));
    const std::lock_guard lock(executable->mutex);
    const auto describe = [&](const std::vector<Parameter>& parameters) {
      return executable->descriptions.try_emplace(&parameters, parameters).first->second.data();
    };
    *required(signature, "signature") = {own.inputs.size(), describe(own.inputs), own.outputs.size(),
                                         describe(own.outputs)};
  });
}

ingot_status ingot_vm_create(const ingot_executable* executable, int threads, ingot_vm** vm) {
  return create(vm, "vm", [&] {
    const Program& program = required(executable, "executable")->executable.program();
    try {
      runtime::require_cpu_features(program.cpu_features, program.target);
    } catch (const Error& error) {
      throw Failure{INGOT_WRONG_CPU, error.what()};
    }
    return new ingot_vm{VirtualMachine(executable->executable, {.threads = threads})};
  });
}

ingot_status ingot_vm_create_on_gpu(const ingot_executable* executable, int gpu, DLDeviceType results,
                                    ingot_vm** vm) {
  return create(vm, "vm", [&] {
    const Program& program = required(executable, "executable")->executable.program();
    if (!is_for_cuda(program)) throw Error("the model was compiled for {}, which is no GPU", program.target);
    if (results != kDLCPU && results != kDLCUDA) throw Error("results can be left only on kDLCPU or kDLCUDA");
    return new ingot_vm{
        VirtualMachine(executable->executable, {.gpu = gpu, .outputs_on_device = results == kDLCUDA})};
  });
}

void ingot_vm_free(ingot_vm* vm) { delete vm; }

ingot_status ingot_vm_cancel(ingot_vm* vm) {
  return guarded([&] { required(vm, "vm")->machine.cancel(); });
}

ingot_status ingot_vm_resume(ingot_vm* vm) {
  return guarded([&] { required(vm, "vm")->machine.resume(); });
}

ingot_status ingot_run(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                       DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Turn turn(required(vm, "vm")->is_busy, "VM");
    const Signature& signature = vm->machine.executable().signature(function_name(function));
    check_describable(signature, outputs, output_count);
    convert_all(inputs, input_count, "inputs", from_c, vm->inputs);
    vm->results.replace(vm->machine.run_positional(vm->inputs, function_name(function)), outputs);
  });
}

size_t ingot_string_length(const char* element) { return runtime::StringElement::at(element).view().size(); }

ingot_status ingot_keep_output(ingot_vm* vm, size_t index, DLManagedTensor** output) {
  return create(output, "output", [&] {
    const Turn turn(required(vm, "vm")->is_busy, "VM");
    const std::vector<Tensor>& results = vm->results.tensors();
    if (index >= results.size())
      throw Error("there is no output {}: the VM holds {} from ingot_run", index, results.size());
    return runtime::to_managed_dlpack(results[index]);
  });
}

ingot_status ingot_run_into(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                            const DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Turn turn(required(vm, "vm")->is_busy, "VM");
    convert_all(inputs, input_count, "inputs", from_c, vm->inputs);
    convert_all(outputs, output_count, "outputs", runtime::view_dlpack, vm->destinations);
    vm->machine.run_into(vm->inputs, vm->destinations, function_name(function));
  });
}

ingot_status ingot_profile(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                           int64_t runs, const char** csv) {
  return create(csv, "csv", [&] {
    const Turn turn(required(vm, "vm")->is_busy, "VM");
    const std::string name(function_name(function));
    convert_all(inputs, input_count, "inputs", from_c, vm->inputs);
    const Inputs named = name_inputs(vm->machine.executable().signature(name), vm->inputs);
    // Measuring the roofline would take up to 256 MiB of the application's memory.
    vm->profile_csv = profile_csv(profile(vm->machine, named, {{.runs = runs, .function = name}, false}));
    return vm->profile_csv.c_str();
  });
}

ingot_status ingot_cache_create(const ingot_executable* executable, int64_t capacity, ingot_cache** cache) {
  return create(cache, "cache", [&] {
    return new ingot_cache{KeyValueCache(required(executable, "executable")->executable, capacity)};
  });
}

void ingot_cache_free(ingot_cache* cache) { delete cache; }

ingot_status ingot_cache_signature(const ingot_cache* cache, ingot_signature* signature) {
  return guarded([&] {
    const Signature& own = required(cache, "cache")->cache.signature();
    *required(signature, "signature") = {own.inputs.size(), cache->inputs.data(), own.outputs.size(),
                                         cache->outputs.data()};
  });
}

ingot_status ingot_cache_length(const ingot_cache* cache, int64_t* length) {
  return guarded([&] { *required(length, "length") = required(cache, "cache")->cache.length(); });
}

ingot_status ingot_cache_truncate(ingot_cache* cache, int64_t length) {
  return guarded([&] {
    const Turn turn(required(cache, "cache")->is_busy, "cache");
    cache->cache.truncate(length);
  });
}

ingot_status ingot_run_cached(ingot_vm* vm, ingot_cache* cache, const DLTensor* inputs, size_t input_count,
                              DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Turn turn(required(vm, "vm")->is_busy, "VM");
    const Turn caches_turn(required(cache, "cache")->is_busy, "cache");
    const Signature& signature = cache->cache.signature();
    check_describable(signature, outputs, output_count);
    convert_all(inputs, input_count, "inputs", from_c, vm->inputs);
    const int64_t length = cache->cache.length();
    const Outputs named = cache->cache.run(vm->machine, name_inputs(signature, vm->inputs));
    try {
      std::vector<Tensor> results;
      for (const auto& [name, tensor] : named) results.push_back(tensor);
      vm->results.replace(results, outputs);
    } catch (const std::bad_alloc&) {
      cache->cache.truncate(length);
      throw;
    }
  });
}
