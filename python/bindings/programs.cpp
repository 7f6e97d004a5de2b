// Tensor programs and schedules. Primitives cross as text, so none needs a binding of its own.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "codegen/target.h"
#include "driver/workbench.h"
#include "plan/schedule.h"
#include "python/bindings/gil.h"
#include "runtime/io/mapped_file.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"
#include "tir/text/syntax.h"
#include "vm/sample_inputs.h"

namespace ingot::python {
namespace {

using driver::Workbench;

std::vector<std::string> size_names(const tir::Function& program) {
  std::vector<std::string> names;
  for (const tir::Var& size : program.sizes) names.push_back(size.name());
  return names;
}

/// Returns the names of what the last step made.
std::vector<std::string> apply(Workbench& workbench, std::string_view script, const std::string& file_name) {
  tir::Schedule& schedule = workbench.schedule();
  const size_t steps = schedule.trace().size();
  tir::apply_script(schedule, script, file_name);
  return schedule.trace().size() > steps ? schedule.trace().back().results : std::vector<std::string>();
}

void apply_rules(Workbench& workbench, const std::string& target) {
  tir::Schedule& schedule = workbench.schedule();
  tir::replay(schedule, plan::schedule_by_rule(schedule.function(), codegen::find_target(target)).trace());
}

/// It takes a copy, since another thread may go on scheduling meanwhile.
driver::Trial run(Workbench workbench, const CompileOptions& compile, tir::SizeValues sizes, int threads,
                  const vm::BenchmarkOptions& repetition) {
  for (const tir::Var& size : workbench.schedule().function().sizes)
    sizes.try_emplace(size.name(), vm::kDefaultSize);
  return without_gil([&] { return workbench.run({compile, sizes, threads, repetition}); });
}

template <std::vector<tir::BlockRef> (tir::Schedule::*kQuery)(const tir::BlockRef&) const>
std::vector<std::string> related_blocks(Workbench& workbench, const std::string& block) {
  return names_of((workbench.schedule().*kQuery)({block}));
}

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<tir::Function>(module, "Program")
      .def_ro("name", &tir::Function::name)
      .def_prop_ro("sizes", size_names)
      .def("specialize", tir::specialize)
      .def("text", [](const tir::Function& program) { return to_string(program); });
  module.def("parse_programs", tir::parse_functions);
  module.def("read_programs", [](const std::string& path) {
    return tir::parse_functions(runtime::MappedFile(path).text(), path);
  });
  module.def("spelled", tir::spelled);
  module.def("in_quotes", tir::in_quotes);

  nb::class_<driver::Trial>(module, "Trial")
      .def_ro("latency", &driver::Trial::latency)
      .def_ro("threads", &driver::Trial::threads)
      .def_ro("operations", &driver::Trial::operations);

  nb::class_<Workbench>(module, "Workbench")
      .def("__init__",
           [](Workbench* self, const tir::Function& program, uint64_t seed) {
             Workbench workbench(program);
             workbench.schedule() = tir::Schedule(program, seed);
             new (self) Workbench(std::move(workbench));
           })
      .def("program", [](Workbench& self) { return self.schedule().function(); })
      .def("blocks", [](Workbench& self) { return names_of(self.schedule().blocks()); })
      .def("loops",
           [](Workbench& self, const std::string& block) { return names_of(self.schedule().loops({block})); })
      .def("producers", related_blocks<&tir::Schedule::producers>)
      .def("consumers", related_blocks<&tir::Schedule::consumers>)
      .def("apply", apply)
      .def("apply_rules", apply_rules)
      .def("show", &Workbench::show)
      .def("run", run);
}

}  // namespace ingot::python
