// Profiles, checks and inspection. Their fields cross as the JSON that the command prints.

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "driver/check.h"
#include "driver/report/budget.h"
#include "driver/report/fused_graph.h"
#include "driver/report/inspection.h"
#include "driver/report/memory_plan.h"
#include "driver/report/profile_formats.h"
#include "python/bindings/arrays.h"
#include "python/bindings/inputs.h"
#include "python/bindings/model.h"
#include "python/bindings/shared_machine.h"
#include "vm/profile_report.h"

namespace ingot::python {
namespace {

using vm::Profile;
using TextAndJson = std::pair<std::string, std::string>;

std::optional<vm::Grouping> grouping_of(std::string_view group, int depth) {
  if (group.empty()) return std::nullopt;
  return vm::Grouping{vm::parse_grouping(group), depth};
}

Profile profile(SharedMachine& shared, const nb::dict& given, const vm::SymbolSizes& dims,
                const vm::BenchmarkOptions& repetition, bool roofline) {
  const vm::Signature& signature = shared.executable().signature(repetition.function);
  const vm::Inputs inputs = vm::make_sample_inputs(signature, to_inputs(given, &signature), dims).inputs;
  return shared.use(
      [&](VirtualMachine& machine) { return vm::profile(machine, inputs, {repetition, roofline}); });
}

TextAndJson check(const Model& model, const CompileOptions& compile, const nb::dict& inputs,
                  const vm::SymbolSizes& sizes, const nb::list& reference_outputs, const nb::dict& references,
                  std::optional<double> tolerance) {
  CheckOptions options{.compile = compile,
                       .inputs = to_inputs(inputs, nullptr),
                       .sizes = sizes,
                       .references = to_inputs(references, nullptr),
                       .tolerance = tolerance};
  for (const nb::handle output : reference_outputs) options.reference_outputs.push_back(to_tensor(output));
  const driver::CheckReport report = without_gil([&] { return driver::check(model.compile, options); });
  return {to_string(report), to_json(report)};
}

}  // namespace

void bind_reports(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def_static("take", profile)
      .def_static("from_json", driver::profile_from_json)
      .def("json", [](const Profile& self, int depth) { return driver::to_json(self, depth); })
      .def("table", [](const Profile& self, size_t width, std::string_view group,
                       int depth) { return profile_table(self, width, grouping_of(group, depth)); })
      .def("csv", [](const Profile& self, std::string_view group,
                     int depth) { return profile_csv(self, grouping_of(group, depth)); })
      .def("trace", driver::profile_trace)
      .def(
          "page",
          [](const Profile& self, const std::string& title, int depth, const Profile* before) {
            return driver::profile_page(self, {title, depth, before});
          },
          "title"_a, "depth"_a, "before"_a.none())
      .def("compare",
           [](const Profile& self, const Profile& before, size_t width, std::string_view group, int depth) {
             const driver::Comparison comparison =
                 driver::compare_profiles(before, self, grouping_of(group, depth).value_or(vm::Grouping()));
             return TextAndJson(comparison_table(comparison, width), to_json(comparison));
           });
  module.def("check", check, "model"_a, "options"_a, "inputs"_a, "sizes"_a, "reference_outputs"_a,
             "references"_a, "tolerance"_a.none());
  module.def("inspect", [](const Executable& executable) {
    return TextAndJson(driver::describe(executable), driver::to_json(executable));
  });
  module.def("inspect_file", [](const std::string& path, size_t width, const tir::Warn& warn) {
    const driver::Inspection inspection =
        without_gil([&] { return driver::inspect_file(path, width, warn); });
    return TextAndJson(inspection.text, inspection.json);
  });
  module.def("node_table", [](const Executable& executable, size_t width) {
    return driver::node_table(executable.program(), width);
  });
  module.def("precision_table", [](const Executable& executable, size_t width) {
    return driver::budget_report(executable.program(), width);
  });
  module.def("memory_plan", [](const Executable& executable, size_t width) {
    return driver::memory_plan(executable.program(), width);
  });
  module.def("fused_graph",
             [](const Executable& executable) { return driver::fused_graph(executable.program()); });
}

}  // namespace ingot::python
