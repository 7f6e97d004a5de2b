#include "vm/c_api.h"

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/cpu_features.h"
#include "runtime/dlpack.h"
#include "vm/destinations.h"
#include "vm/key_value_cache.h"
#include "vm/loading.h"

namespace ingot::vm {
namespace {

/// An Error with a status of its own.
struct Failure {
  ingot_status status;
  std::string message;
};

thread_local std::string last_error;

/// Turns exceptions, which must not reach C, into a status and a message.
template <typename Body>
ingot_status guarded(const Body& body) {
  const auto report = [](ingot_status status, const char* message) {
    last_error = message;
    return status;
  };
  try {
    body();
    return INGOT_OK;
  } catch (const Failure& failure) {
    return report(failure.status, failure.message.c_str());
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

/// Has a VM to itself for its lifetime. A second thread gets an error, where it would corrupt memory.
class Turn {
 public:
  explicit Turn(std::atomic_flag& is_busy) : is_busy_(is_busy) {
    if (is_busy_.test_and_set(std::memory_order_acquire))
      throw Failure{INGOT_MISUSE, "another thread is using this VM; make one VM for each thread"};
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
  /// Of the last ingot_run. Holding them keeps the next run from reusing their memory.
  std::vector<Tensor> results;
};

struct ingot_cache {
  KeyValueCache cache;
  ParameterList inputs{cache.signature().inputs};
  ParameterList outputs{cache.signature().outputs};
};

const char* ingot_last_error() { return last_error.c_str(); }
const char* ingot_version() { return INGOT_VERSION; }

ingot_status ingot_load(const char* path, ingot_executable** executable) {
  return create(executable, "executable", [&] { return new ingot_executable{load(required(path, "path"))}; });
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

ingot_status ingot_run(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                       DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Turn turn(required(vm, "vm")->is_busy);
    const Signature& signature = vm->machine.executable().signature(function_name(function));
    check_describable(signature, outputs, output_count);
    convert_all(inputs, input_count, "inputs", runtime::from_dlpack, vm->inputs);
    const std::span<const Tensor> results = vm->machine.run_positional(vm->inputs, function_name(function));
    vm->results.assign(results.begin(), results.end());
    std::ranges::transform(vm->results, outputs, runtime::to_dlpack);
  });
}

ingot_status ingot_keep_output(ingot_vm* vm, size_t index, DLManagedTensor** output) {
  return create(output, "output", [&] {
    const Turn turn(required(vm, "vm")->is_busy);
    if (index >= vm->results.size())
      throw Error("there is no output {}: the VM holds {} from ingot_run", index, vm->results.size());
    return runtime::to_managed_dlpack(vm->results[index]);
  });
}

ingot_status ingot_run_into(ingot_vm* vm, const char* function, const DLTensor* inputs, size_t input_count,
                            const DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Turn turn(required(vm, "vm")->is_busy);
    convert_all(inputs, input_count, "inputs", runtime::from_dlpack, vm->inputs);
    convert_all(outputs, output_count, "outputs", runtime::view_dlpack, vm->destinations);
    vm->machine.run_into(vm->inputs, vm->destinations, function_name(function));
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
  return guarded([&] { required(cache, "cache")->cache.truncate(length); });
}

ingot_status ingot_run_cached(ingot_vm* vm, ingot_cache* cache, const DLTensor* inputs, size_t input_count,
                              DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Turn turn(required(vm, "vm")->is_busy);
    const Signature& signature = required(cache, "cache")->cache.signature();
    check_describable(signature, outputs, output_count);
    convert_all(inputs, input_count, "inputs", runtime::from_dlpack, vm->inputs);
    check_inputs(signature, vm->inputs);
    Inputs named;
    for (size_t index = 0; index < input_count; ++index)
      named[signature.inputs[index].name] = vm->inputs[index];
    const Outputs results = cache->cache.run(vm->machine, named);
    vm->results.clear();
    for (const auto& [name, tensor] : results) vm->results.push_back(tensor);
    std::ranges::transform(vm->results, outputs, runtime::to_dlpack);
  });
}
