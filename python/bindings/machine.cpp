// Executables, and running them.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/arrays.h"
#include "python/bindings/gil.h"
#include "python/bindings/inputs.h"
#include "python/bindings/shared_machine.h"
#include "vm/benchmark.h"
#include "vm/bytecode/disassembler.h"
#include "vm/key_value_cache.h"
#include "vm/sample_inputs.h"

namespace ingot::python {
namespace {

template <typename NamedTensors>
nb::dict to_dict(const NamedTensors& tensors, bool as_arrays) {
  nb::dict dict;
  for (const auto& [name, tensor] : tensors) {
    dict[nb::cast(name)] = as_arrays ? to_array(tensor) : nb::cast(tensor, nb::rv_policy::copy);
  }
  return dict;
}

nb::dict run(SharedMachine& shared, const nb::dict& given, std::string_view function, bool as_arrays,
             nb::handle poll) {
  const vm::Inputs inputs = to_inputs(given, &shared.executable().signature(function));
  return to_dict(shared.use([&](VirtualMachine& machine) { return machine.run(inputs, function); }, poll),
                 as_arrays);
}

void run_into(SharedMachine& shared, const nb::dict& given, const nb::list& destinations,
              std::string_view function) {
  const vm::Signature& signature = shared.executable().signature(function);
  const std::vector<Tensor> inputs = vm::order_inputs(signature, to_inputs(given, &signature));
  std::vector<Tensor> outputs;
  for (const nb::handle destination : destinations) outputs.push_back(to_destination(destination));
  shared.use([&](VirtualMachine& machine) {
    machine.run_into(inputs, outputs, function);
    return true;
  });
}

vm::Latency benchmark(SharedMachine& shared, const nb::dict& given, const vm::SymbolSizes& dims,
                      const vm::BenchmarkOptions& options) {
  const vm::Signature& signature = shared.executable().signature(options.function);
  const vm::Inputs inputs = vm::make_sample_inputs(signature, to_inputs(given, &signature), dims).inputs;
  return shared.use([&](VirtualMachine& machine) { return vm::benchmark(machine, inputs, options); });
}

nb::dict sample_inputs(const Executable& executable, std::string_view function, const vm::SymbolSizes& dims) {
  return to_dict(vm::make_sample_inputs(executable.signature(function), {}, dims).inputs, true);
}

void bind_executable(nb::module_& module) {
  nb::class_<vm::Parameter>(module, "Parameter")
      .def_ro("name", &vm::Parameter::name)
      .def_prop_ro("dtype", [](const vm::Parameter& parameter) { return numpy_name(parameter.dtype); })
      .def_ro("shape", &vm::Parameter::shape);

  nb::class_<Executable>(module, "Executable")
      .def_prop_ro("target", [](const Executable& self) { return self.program().target; })
      .def_prop_ro("functions",
                   [](const Executable& self) {
                     std::vector<std::string> names;
                     for (const vm::Function& function : self.program().functions)
                       names.push_back(function.name);
                     return names;
                   })
      .def("inputs",
           [](const Executable& self, std::string_view name) { return self.signature(name).inputs; })
      .def("outputs",
           [](const Executable& self, std::string_view name) { return self.signature(name).outputs; })
      .def("sample_inputs", sample_inputs)
      .def("disassemble", [](const Executable& self) { return vm::disassemble(self.program()); })
      .def("to_bytes",
           [](const Executable& self) {
             const auto bytes = without_gil([&] { return self.to_bytes(); });
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("save", [](const Executable& self, const std::string& path) {
        run_without_gil([&] { self.save(path); });
      });

  module.def(
      "load",
      [](const std::string& path, bool mapped) {
        return without_gil([&] { return load(path, {.mapped = mapped}); });
      },
      "path"_a, "mapped"_a);
  module.def("load_from_memory", [](const nb::bytes& data) {
    return without_gil([bytes = to_span(data)] { return load_from_memory(bytes); });
  });
}

nb::dict run_cached(KeyValueCache& cache, SharedMachine& shared, const nb::dict& given) {
  const vm::Inputs inputs = to_inputs(given, &cache.signature());
  return to_dict(shared.use([&](VirtualMachine& machine) { return cache.run(machine, inputs); }), true);
}

void bind_cache(nb::module_& module) {
  nb::class_<KeyValueCache>(module, "KeyValueCache")
      .def(nb::init<const Executable&, int64_t>())
      .def_prop_ro("inputs", [](const KeyValueCache& self) { return self.signature().inputs; })
      .def_prop_ro("outputs", [](const KeyValueCache& self) { return self.signature().outputs; })
      .def_prop_ro("length", &KeyValueCache::length)
      .def("run", run_cached)
      .def("truncate", &KeyValueCache::truncate)
      .def("arrays", [](const KeyValueCache& self) { return to_dict(self.tensors(), true); })
      .def("assign",
           [](KeyValueCache& self, const nb::dict& given) { self.assign(to_inputs(given, nullptr)); });
}

}  // namespace

void bind_machine(nb::module_& module) {
  bind_executable(module);

  nb::class_<vm::BenchmarkOptions>(module, "BenchmarkOptions")
      .def(nb::init<std::optional<int64_t>, std::optional<double>, std::string>(), "runs"_a.none(),
           "min_seconds"_a.none(), "function"_a);
  nb::class_<vm::Latency>(module, "Latency")
      .def_ro("median_ms", &vm::Latency::median_ms)
      .def_ro("min_ms", &vm::Latency::min_ms)
      .def_ro("p90_ms", &vm::Latency::p90_ms)
      .def_ro("runs", &vm::Latency::runs)
      .def_ro("device_median_ms", &vm::Latency::device_median_ms);

  nb::class_<vm::RandomKeys>(module, "RandomKeys").def(nb::init<std::optional<uint64_t>>(), "seed"_a.none());
  nb::class_<SharedMachine>(module, "VirtualMachine")
      .def(nb::init<const Executable&, int, int, bool, std::shared_ptr<vm::RandomKeys>>(), "executable"_a,
           "threads"_a, "gpu"_a = 0, "outputs_on_device"_a = false, "random_keys"_a = nb::none())
      .def_prop_ro("threads", &SharedMachine::threads)
      .def("run", run, "inputs"_a, "function"_a, "as_arrays"_a, "poll"_a.none())
      .def("cancel", &SharedMachine::cancel)
      .def("resume", &SharedMachine::resume)
      .def("run_into", run_into)
      .def("benchmark", benchmark);
  bind_cache(module);
}

}  // namespace ingot::python
