// Compiling.

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/vector.h>

#include "driver/kernel.h"
#include "python/bindings/gil.h"
#include "python/bindings/inputs.h"
#include "python/bindings/model.h"
#include "runtime/cpu/cpu_count.h"

namespace ingot::python {

void bind_compile_options(nb::module_& module) {
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<>())
      .def_rw("target", &CompileOptions::target)
      .def_rw("shapes", &CompileOptions::shapes)
      .def_rw("dims", &CompileOptions::dims)
      .def_rw("untied", &CompileOptions::untied)
      .def_rw("dump_directory", &CompileOptions::dump_directory)
      .def_rw("optimize", &CompileOptions::optimize)
      .def_rw("objects", &CompileOptions::objects)
      .def_rw("progress", &CompileOptions::progress)
      .def_rw("cublas", &CompileOptions::cublas)
      .def_rw("tf32", &CompileOptions::tf32)
      .def_rw("precision", &CompileOptions::precision)
      .def_rw("forced_precision", &CompileOptions::forced_precision)
      .def_rw("max_error", &CompileOptions::max_error)
      .def("add_sample", [](CompileOptions& self,
                            const nb::dict& given) { self.samples.push_back(to_inputs(given, nullptr)); })
      .def_rw("database", &CompileOptions::database)
      .def_rw("threads", &CompileOptions::threads)
      .def_rw("warn", &CompileOptions::warn);
}

void bind_compiler(nb::module_& module) {
  module.def("available_cpus", runtime::available_cpus);
  nb::class_<Model>(module, "Model")
      .def_static("from_file",
                  [](const std::string& path) {
                    return Model{[path](const CompileOptions& options) { return compile(path, options); }};
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& model) {
                    return Model{[bytes = to_span(model), owner = keep_alive(model)](
                                     const CompileOptions& options) { return compile(bytes, options); }};
                  })
      .def_static(
          "from_graphs",
          [](const std::vector<graph::Function>& functions) {
            return Model{[functions](const CompileOptions& options) { return compile(functions, options); }};
          })
      .def_static("from_programs",
                  [](const std::vector<tir::Function>& programs, bool are_scheduled) {
                    return Model{[=](const CompileOptions& options) {
                      return driver::compile_programs(programs, options, are_scheduled);
                    }};
                  })
      .def("compile", [](const Model& self, const CompileOptions& options) {
        return without_gil([&] { return self.compile(options); });
      });
}

}  // namespace ingot::python
