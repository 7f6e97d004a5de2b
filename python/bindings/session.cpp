// What a session needs of the driver: a model's declaration, its variants, and the cache.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "driver/session/artifact_cache.h"
#include "driver/session/cache_key.h"
#include "driver/session/held_model.h"
#include "frontend/onnx/element_types.h"
#include "frontend/operators/custom.h"
#include "python/bindings/arrays.h"
#include "python/bindings/gil.h"
#include "python/bindings/inputs.h"

namespace ingot::python {
namespace {

using driver::HeldModel;
using driver::InputVariant;
using driver::InputVariants;
using frontend::OnnxParameter;
using Declaration = frontend::SessionDeclaration;
using Sizes = std::map<std::string, int64_t>;
/// A model's bytes, or its path.
using Source = std::variant<nb::bytes, std::string>;

/// It does not need the GIL, since bytes never change.
template <typename Reader>
auto read(const Source& source, const Reader& reader) {
  const auto* path = std::get_if<std::string>(&source);
  return path != nullptr ? reader(*path) : reader(to_span(std::get<nb::bytes>(source)));
}

frontend::OnnxModel load(const Source& source) {
  return read(source, [](const auto& model) { return frontend::load_model(model); });
}

void bind_declaration(nb::module_& module) {
  nb::class_<OnnxParameter>(module, "DeclaredParameter")
      .def_ro("name", &OnnxParameter::name)
      .def_prop_ro("is_optional", [](const OnnxParameter& self) { return self.type.is_optional; })
      .def_prop_ro("is_sequence", [](const OnnxParameter& self) { return self.type.is_sequence; })
      .def_prop_ro("shape", [](const OnnxParameter& self) { return self.type.shape; })
      .def_prop_ro(
          "key_dtype",
          [](const OnnxParameter& self) {
            return self.type.key_type == 0 ? "" : numpy_name(frontend::dtype_from_onnx(self.type.key_type));
          })
      .def_prop_ro("dtype", [](const OnnxParameter& self) {
        return self.type.element_type == 0 ? "" : numpy_name(self.type.dtype());
      });
  nb::class_<Declaration>(module, "Declaration")
      .def_ro("inputs", &Declaration::inputs)
      .def_ro("defaulted_inputs", &Declaration::defaulted_inputs)
      .def_ro("outputs", &Declaration::outputs)
      .def_ro("denotations", &Declaration::denotations)
      .def_ro("data_files", &Declaration::data_files)
      .def_ro("producer_name", &Declaration::producer_name)
      .def_ro("domain", &Declaration::domain)
      .def_ro("description", &Declaration::description)
      .def_ro("graph_name", &Declaration::graph_name)
      .def_ro("graph_description", &Declaration::graph_description)
      .def_ro("version", &Declaration::version)
      .def_ro("metadata", &Declaration::metadata);
  module.def("read_declaration", [](const Source& source) {
    return without_gil([&] {
      return read(source, [](const auto& model) { return frontend::read_session_declaration(model); });
    });
  });
}

void bind_input_variants(nb::module_& module) {
  const auto make = [](InputVariants* self, const Declaration& declaration, const Sizes& by_name,
                       const Sizes& by_denotation) {
    new (self) InputVariants(declaration, {by_name, by_denotation});
  };
  nb::class_<InputVariants>(module, "InputVariants")
      .def("__init__", make, "declaration"_a, "by_name"_a, "by_denotation"_a)
      .def_prop_ro("required", &InputVariants::required)
      .def_prop_ro("defaulted", &InputVariants::defaulted)
      .def_prop_ro("are_ranks_known", &InputVariants::are_ranks_known)
      .def_prop_ro("may_vary", &InputVariants::may_vary)
      .def("candidates", &InputVariants::candidates);
}

std::set<std::string> replace_initializers(HeldModel& model, const nb::dict& given) {
  const vm::Inputs values = to_inputs(given, nullptr);
  return without_gil([&] { return model.replace_initializers({values.begin(), values.end()}); });
}

void bind_held_model(nb::module_& module) {
  module.def("initializer_names", [](const Source& source) {
    return without_gil([&] { return driver::initializer_names(load(source)); });
  });
  module.def("uses_custom_operators", [](const Source& source) {
    return frontend::has_custom_operators() &&
           without_gil([&] { return frontend::uses_custom_operators(load(source)); });
  });
  const auto make = [](HeldModel* self, const Source& source, const std::string& folder) {
    new (self) HeldModel(without_gil([&] { return HeldModel(load(source), folder); }));
  };
  nb::class_<HeldModel>(module, "HeldModel")
      .def("__init__", make, "source"_a, "folder"_a)
      .def("replace_initializers", replace_initializers)
      .def("compile", [](const HeldModel& self, const InputVariant& inputs, const CompileOptions& options) {
        return without_gil([&] { return self.compile(inputs, options); });
      });
}

void bind_cache(nb::module_& module) {
  using driver::ArtifactCache;
  module.def("build_id", driver::build_id);
  module.def("describe_target", driver::describe_target);
  nb::class_<ArtifactCache>(module, "ArtifactCache")
      .def(nb::init<std::string, uint64_t>(), "directory"_a, "limit_bytes"_a)
      .def_static("default_directory", &ArtifactCache::default_directory)
      .def_static("default_limit_bytes", [] { return ArtifactCache::kDefaultLimitBytes; })
      .def("make_directory", [](const ArtifactCache& self) { return self.make_directory().string(); })
      .def("find", [](const ArtifactCache& self,
                      const std::string& key) { return without_gil([&] { return self.find(key); }); })
      .def("store", [](const ArtifactCache& self, const std::string& key, const Executable& executable) {
        run_without_gil([&] { self.store(key, executable); });
      });
}

/// A dict for each row of values. A loop in Python would take twice as long as ONNX Runtime's whole run.
nb::list zip_maps(const nb::list& keys, nb::handle rows) {
  const Tensor values = to_tensor(rows);
  if (values.shape().size() != 2 || values.shape()[1] != keys.size())
    throw Error("{} keys do not suit values of type {}", keys.size(), values.type_name());
  // A copy of a dict is quicker to fill than one that has to grow.
  nb::dict blank;
  for (const nb::handle key : keys) blank[key] = nb::none();
  auto next = values.values<const float>().begin();
  nb::list maps;
  for (int64_t row = 0; row < values.shape()[0]; ++row) {
    const nb::object map = nb::steal(PyDict_Copy(blank.ptr()));
    if (!map.is_valid()) nb::raise_python_error();
    for (const nb::handle key : keys) {
      if (PyDict_SetItem(map.ptr(), key.ptr(), nb::float_(*next++).ptr()) != 0) nb::raise_python_error();
    }
    maps.append(map);
  }
  return maps;
}

}  // namespace

void bind_session(nb::module_& module) {
  bind_declaration(module);
  bind_input_variants(module);
  bind_held_model(module);
  bind_cache(module);
  module.def("zip_maps", zip_maps);
}

}  // namespace ingot::python
