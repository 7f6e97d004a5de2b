#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/gil.h"
#include "python/bindings/model.h"
#include "tune/tune.h"

namespace ingot::python {
namespace {

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Has a Python function get the jobs done. It takes a list of them, and yields each one's index and result.
class PythonRunner final : public tune::Runner {
 public:
  explicit PythonRunner(nb::handle function) : function_(function) {}

  void run(const std::vector<std::string>& jobs, const Receiver& receive) override {
    const nb::gil_scoped_acquire gil;
    nb::list batch;
    for (const std::string& job : jobs) batch.append(nb::bytes(job.data(), job.size()));
    // Dropping the generator closes it, which cancels the jobs that are left.
    for (const nb::handle entry : function_(batch)) {
      const auto index = nb::cast<size_t>(entry[0]);
      const auto result = nb::cast<nb::bytes>(entry[1]);
      if (!without_gil([&] { return receive(index, view_of(result)); })) break;
    }
  }

 private:
  nb::handle function_;
};

tune::Report tune_model(const Model& model, tune::TuneOptions options, nb::handle run_jobs) {
  PythonRunner runner(run_jobs);
  if (!run_jobs.is_none()) options.runner = &runner;
  return without_gil([&] { return tune::tune(model.compile, options); });
}

}  // namespace

void bind_tuning(nb::module_& module) {
  using tune::Report;
  using tune::TuneOptions;
  nb::class_<Report>(module, "TuningReport")
      .def("table", [](const Report& self, size_t width) { return to_string(self, width); })
      .def("json", [](const Report& self) { return to_json(self); });
  nb::class_<TuneOptions>(module, "TuneOptions")
      .def(nb::init<>())
      .def_rw("compile", &TuneOptions::compile)
      .def_rw("trials", &TuneOptions::trials)
      .def_rw("seconds", &TuneOptions::seconds)
      .def_rw("sizes", &TuneOptions::sizes)
      .def_rw("timeout_seconds", &TuneOptions::timeout_seconds)
      .def_rw("seed", &TuneOptions::seed)
      .def_rw("xgboost", &TuneOptions::xgboost)
      .def_rw("progress", &TuneOptions::progress);
  module.def("tune", tune_model, "model"_a, "options"_a, "run_jobs"_a.none());
  module.def("measure", [](const nb::bytes& job) {
    const std::string result = without_gil([job = view_of(job)] { return tune::measure(job); });
    return nb::bytes(result.data(), result.size());
  });
}

}  // namespace ingot::python
