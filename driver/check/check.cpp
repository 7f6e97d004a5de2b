// The optimised program runs first, and what it shows is kept. The plain one has every tensor, so it is
// compared as it runs, and its graph says which nodes lie behind a tensor.

#include "driver/check.h"

#include <algorithm>
#include <exception>
#include <set>
#include <unordered_set>
#include <utility>

#include "driver/check/difference.h"
#include "driver/check/probes.h"
#include "vm/virtual_machine.h"

namespace ingot::driver {
namespace {

using graph::Value;
using Kind = Finding::Kind;
using CompileModel = std::function<vm::Executable(const CompileOptions&)>;

/// One time that a tensor was computed.
struct Sighting {
  Tensor tensor;
  size_t time = 0;
};

/// Something wrong in a tensor. Its value is the plain program's, or null for an output that no node gives.
struct Fault {
  size_t time = 0;
  Value value;
  std::string tensor;
  int64_t iteration = 0;
  Difference difference;
};

void keep_earlier(std::optional<Fault>& first, Fault fault) {
  if (fault.difference.count > 0 && (!first || fault.time < first->time)) first = std::move(fault);
}

class Checker {
 public:
  Checker(const CompileModel& compile_model, const CheckOptions& options)
      : compile_model_(compile_model),
        options_(options),
        optimized_(compile(options.compile, optimized_probes_)) {}

  CheckReport run() && {
    vm::SampleInputs sample = vm::make_sample_inputs(optimized_.signature(), options_.inputs, options_.sizes);
    inputs_ = std::move(sample.inputs);
    report_.assumed = std::move(sample.assumed);
    gather_references();
    run_optimized();
    run_plain();
    if (failure_ && !difference_) std::rethrow_exception(failure_);

    if (difference_) add_finding(Kind::DiffersFromPlain, *difference_, compared_);
    if (!failure_) compare_references();
    find_source_of_nan();
    return std::move(report_);
  }

 private:
  vm::Executable compile(CompileOptions options, Probes& probes) const {
    options.track_tensors = true;
    options.after_legalize = [&probes, given = options.after_legalize](const graph::Function& function) {
      return probes.insert(given ? given(function) : function);
    };
    return compile_model_(options);
  }

  vm::Outputs execute(const vm::Executable& executable, Probes& probes) const {
    // The two programs must draw the same random numbers.
    vm::VirtualMachine machine(executable, {.threads = options_.compile.threads,
                                            .random_keys = std::make_shared<vm::RandomKeys>(0)});
    machine.set_observer(&probes);
    return machine.run(inputs_);
  }

  void gather_references() {
    const std::vector<vm::Parameter>& outputs = optimized_.signature().outputs;
    const std::vector<Tensor>& given = options_.reference_outputs;
    if (!given.empty() && given.size() != outputs.size())
      throw Error("the model has {} outputs, but there are references for {}", outputs.size(), given.size());
    references_ = options_.references;
    for (size_t i = 0; i < given.size(); ++i) references_.try_emplace(outputs[i].name, given[i]);
  }

  void run_optimized() {
    // tf32 keeps as many bits as f16, and `fast` is as accurate.
    const bool is_tf32 = options_.compile.tf32 || options_.compile.precision == "fast" ||
                         options_.compile.target.ends_with("+tf32");
    double tolerance = is_tf32 ? default_tolerance(DType::F16) : 0;
    optimized_probes_.on_tensor = [&](const Probes::Probe& probe, const Tensor& tensor) {
      sightings_[probe.tensor->number].push_back({tensor, ++clock_});
      if (references_.contains(probe.tensor->name)) actuals_[probe.tensor->name] = tensor;
      tolerance = std::max(tolerance, default_tolerance(tensor.dtype()));
    };
    try {
      outputs_ = execute(optimized_, optimized_probes_);
    } catch (const Error&) {
      failure_ = std::current_exception();  // A wrong value before it may be the cause.
    }
    for (const auto& [name, tensor] : outputs_) actuals_[name] = tensor;
    for (const vm::Parameter& input : optimized_.signature().inputs)
      tolerance = std::max(tolerance, default_tolerance(input.dtype));
    for (const vm::Parameter& output : optimized_.signature().outputs)
      tolerance = std::max(tolerance, default_tolerance(output.dtype));
    report_.tolerance = options_.tolerance.value_or(tolerance);
  }

  void run_plain() {
    const CompileOptions& given = options_.compile;
    const vm::Executable plain = compile({.shapes = given.shapes,
                                          .dims = given.dims,
                                          .optimize = false,
                                          .progress = given.progress,
                                          .untied = given.untied},
                                         plain_probes_);
    plain_probes_.on_tensor = std::bind_front(&Checker::see_plain, this);
    const vm::Outputs expected = execute(plain, plain_probes_);
    // Outputs are copied, joined and stacked by the VM too.
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::string& name = optimized_.signature().outputs[i].name;
      keep_earlier(difference_,
                   {++clock_, value_named(name), name, 0, compare(name, outputs_[i], expected[i])});
    }
  }

  void see_plain(const Probes::Probe& probe, const Tensor& tensor) {
    const std::string& name = probe.tensor->name;
    const int64_t iteration = times_seen_[probe.tensor->number]++;
    named_[name] = probe;
    observed_.insert(probe.value);
    if (references_.contains(name)) plain_actuals_[name] = tensor;
    if (!nans_.contains(probe.value)) {
      Fault nan{++clock_, probe.value, name, iteration, find_nans(tensor)};
      if (nan.difference.count > 0) nans_.emplace(probe.value, std::move(nan));
    }
    std::vector<Sighting>& sightings = sightings_[probe.tensor->number];
    if (iteration >= std::ssize(sightings)) return;
    const Sighting sighting = std::exchange(sightings[iteration], {});
    if (iteration == 0) ++report_.tensors;
    Fault fault{sighting.time, probe.value, name, iteration, compare(name, sighting.tensor, tensor)};
    if (fault.difference.count == 0) compared_.insert(probe.value);
    keep_earlier(difference_, std::move(fault));
  }

  Difference compare(const std::string& name, const Tensor& actual, const Tensor& expected) {
    const bool is_exact = !is_float(expected.dtype()) && !options_.tolerance;
    Difference difference = find_difference(actual, expected, is_exact ? 0 : report_.tolerance);
    if (difference.error > report_.largest_error) {
      report_.largest_error = difference.error;
      report_.worst_tensor = name;
    }
    return difference;
  }

  Value value_named(const std::string& name) const {
    return named_.contains(name) ? named_.at(name).value : Value();
  }

  /// A tensor that is fused away is taken from the plain program, which the optimised one has been held to.
  void compare_references() {
    actuals_.merge(plain_actuals_);
    std::optional<Fault> first;
    std::unordered_set<Value> right;
    for (const auto& [name, expected] : references_) {
      if (!actuals_.contains(name))
        throw Error("there is a reference for \"{}\", but this run computes no tensor of that name", name);
      const Value value = value_named(name);
      Fault fault{value ? named_.at(name).tensor->number : SIZE_MAX, value, name, 0,
                  compare(name, actuals_.at(name), expected)};
      if (fault.difference.count == 0) right.insert(value);
      keep_earlier(first, std::move(fault));
    }
    report_.references = references_.size();
    if (first) add_finding(Kind::DiffersFromReference, *first, right);
  }

  /// Models make NaN on purpose and then replace it, so this follows only the ones that reach an output.
  void find_source_of_nan() {
    std::optional<Fault> first;
    for (const auto& [name, tensor] : outputs_) {
      const Value output = value_named(name);
      if (!output) keep_earlier(first, {SIZE_MAX, {}, name, 0, find_nans(tensor)});
      if (!nans_.contains(output)) continue;
      const auto may_have_nan = [&](const Value& value) {
        return nans_.contains(value) || !observed_.contains(value);
      };
      for (const Value& value : plain_probes_.trace_back(output, may_have_nan)) {
        if (nans_.contains(value)) keep_earlier(first, nans_.at(value));
      }
    }
    if (first) add_finding(Kind::GivesNaN, *first, observed_);
  }

  void add_finding(Kind kind, const Fault& fault, const std::unordered_set<Value>& cleared) {
    Finding finding{
        .kind = kind, .tensor = fault.tensor, .iteration = fault.iteration, .difference = fault.difference};
    if (fault.value) {
      const graph::Origin& giver = named_.at(fault.tensor).tensor->node;
      finding.node = {giver.name, giver.op_type};
      finding.suspects = suspects_behind(fault.value, cleared);
    }
    // Only the optimised program hides what is inside a kernel.
    blame_kernels(finding, kind == Kind::DiffersFromPlain);
    report_.findings.push_back(std::move(finding));
  }

  std::vector<vm::OnnxNode> suspects_behind(const Value& wrong,
                                            const std::unordered_set<Value>& cleared) const {
    std::vector<vm::OnnxNode> suspects;
    std::set<std::string> names;
    const auto is_in_doubt = [&](const Value& value) { return !cleared.contains(value) && !value->elements; };
    for (const Value& value : plain_probes_.trace_back(wrong, is_in_doubt)) {
      for (const graph::Origin& origin : plain_probes_.source_of(value).origins) {
        if (names.insert(origin.name).second) suspects.push_back({origin.name, origin.op_type});
      }
    }
    return suspects;
  }

  /// Lists the kernels of the suspects. The main node is the last kernel's first suspect, which is also what
  /// a profile files that kernel under.
  void blame_kernels(Finding& finding, bool chooses_node) const {
    std::set<std::pair<std::string, std::string>> suspects;
    for (const vm::OnnxNode& node : finding.suspects) suspects.emplace(node.name, node.op_type);
    const auto is_suspect = [&](const vm::OnnxNode& node) {
      return suspects.contains({node.name, node.op_type});
    };
    std::set<std::string> listed;
    for (const vm::CallSite& site : optimized_.program().call_sites) {
      const auto suspect = std::ranges::find_if(site.nodes, is_suspect);
      if (site.phase > 0 || suspect == site.nodes.end()) continue;
      if (listed.insert(site.name).second) finding.kernels.push_back(site.name);
      if (chooses_node) finding.node = *suspect;
    }
  }

  const CompileModel& compile_model_;
  const CheckOptions& options_;
  Probes optimized_probes_;
  Probes plain_probes_;
  vm::Executable optimized_;
  vm::Inputs inputs_;
  std::map<std::string, Tensor> references_;
  CheckReport report_;
  size_t clock_ = 0;

  // From the optimised run. Tensors go by their numbers, and for references by their names.
  std::unordered_map<uint32_t, std::vector<Sighting>> sightings_;
  std::map<std::string, Tensor> actuals_;
  vm::Outputs outputs_{std::vector<vm::Outputs::Entry>()};
  std::exception_ptr failure_;

  // From the plain run.
  std::unordered_map<uint32_t, int64_t> times_seen_;
  std::map<std::string, Tensor> plain_actuals_;
  std::unordered_map<std::string, Probes::Probe> named_;
  std::unordered_set<Value> observed_;
  /// Those on which the two programs have agreed.
  std::unordered_set<Value> compared_;
  std::unordered_map<Value, Fault> nans_;
  std::optional<Fault> difference_;
};

}  // namespace

CheckReport check(const CompileModel& compile_model, const CheckOptions& options) {
  if (options.tolerance && !(*options.tolerance >= 0))
    throw Error("the tolerance must not be negative, but is {}", *options.tolerance);
  return Checker(compile_model, options).run();
}

CheckReport check(const std::string& onnx_path, const CheckOptions& options) {
  return check([&](const CompileOptions& given) { return compile(onnx_path, given); }, options);
}

}  // namespace ingot::driver
