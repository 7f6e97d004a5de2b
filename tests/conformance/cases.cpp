#include "tests/conformance/cases.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "driver/compile.h"
#include "frontend/import.h"
#include "frontend/value_file.h"
#include "vm/sample_inputs.h"
#include "vm/virtual_machine.h"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;
using frontend::OnnxParameter;
using Tensors = std::map<std::string, Tensor>;

struct Tolerances {
  double relative = 1e-3;
  double absolute = 1e-7;
};

/// The suite's own. A case of a single node has them in a file.
Tolerances tolerances_of(const Case& test_case, DType dtype) {
  Tolerances tolerances;
  if (test_case.name == "light/densenet121") tolerances.relative = 2e-3;
  if (std::ifstream file(fs::path(test_case.model).replace_filename("tolerances.txt")); file)
    file >> tolerances.relative >> tolerances.absolute;
  if (dtype == DType::BF16) tolerances.relative = std::max(tolerances.relative, 1.0 / 64);
  return tolerances;
}

Tensors read_values(const std::vector<OnnxParameter>& parameters, const std::string& prefix) {
  Tensors tensors;
  for (size_t i = 0; i < parameters.size(); ++i)
    tensors.merge(frontend::read_value_file(fmt::format("{}_{}.pb", prefix, i), parameters[i]));
  return tensors;
}

Tensors ramp_input(const OnnxParameter& parameter) {
  std::vector<int64_t> shape;
  for (const auto& dimension : *parameter.type.shape) shape.push_back(std::get<int64_t>(dimension));
  const Tensor tensor = Tensor::empty(DType::F32, shape);
  const std::span<float> values = tensor.values<float>();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(i) / static_cast<float>(values.size());
  return {{parameter.name, tensor}};
}

void compare(const std::string& name, const Tensor& actual, const Tensor& expected,
             const Tolerances& tolerances) {
  if (actual.type_name() != expected.type_name()) {
    throw Error("{} is {}, but should be {}", name, actual.type_name(), expected.type_name());
  }
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (expected.dtype() == DType::String) {
      if (actual.string_at(i) == expected.string_at(i)) continue;
      throw Error(R"(element {} of {} is "{}", but should be "{}")", i, name, actual.string_at(i),
                  expected.string_at(i));
    }
    const double got = actual.number_at(i);
    const double wanted = expected.number_at(i);
    const bool is_close =
        std::isfinite(wanted) &&
        std::abs(got - wanted) <= tolerances.absolute + tolerances.relative * std::abs(wanted);
    const bool is_right = is_integer(expected.dtype())
                              ? actual.integer_at(i) == expected.integer_at(i)
                              : is_close || got == wanted || (std::isnan(got) && std::isnan(wanted));
    if (!is_right) throw Error("element {} of {} is {}, but should be {}", i, name, got, wanted);
  }
}

}  // namespace

std::vector<Case> find_cases(const std::string& folder) {
  std::vector<Case> cases;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".onnx") continue;
    if (path.parent_path().filename() == "light") {
      cases.push_back({"light/" + path.stem().string().substr(std::strlen("light_")), path});
      continue;
    }
    Case& found = cases.emplace_back(Case{path.parent_path().lexically_relative(folder), path});
    for (const fs::directory_entry& sibling : fs::directory_iterator(path.parent_path())) {
      if (sibling.is_directory()) found.data_sets.push_back(sibling.path());
    }
  }
  std::ranges::sort(cases, {}, &Case::name);
  return cases;
}

std::optional<std::string> run_case(const Case& test_case, const std::string& target, bool optimize) {
  try {
    const frontend::OnnxGraph graph = frontend::load_model(test_case.model).graph;
    VirtualMachine machine(compile(test_case.model, {.target = target, .optimize = optimize}),
                           {.threads = 1});
    const auto check = [&](const Tensors& inputs, const std::string& output_prefix) {
      // An optional that is absent still needs contents.
      const vm::Outputs outputs =
          machine.run(vm::make_sample_inputs(machine.executable().signature(), inputs).inputs);
      for (const auto& [name, expected] : read_values(graph.outputs, output_prefix)) {
        compare(name, outputs[name], expected, tolerances_of(test_case, expected.dtype()));
      }
    };
    if (test_case.data_sets.empty()) {
      check(ramp_input(graph.inputs.at(0)),
            fs::path(test_case.model).replace_extension().string() + "_output");
    }
    for (const std::string& folder : test_case.data_sets)
      check(read_values(graph.inputs, folder + "/input"), folder + "/output");
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  } catch (const std::exception& bug) {
    return std::string(kBugPrefix) + bug.what();
  }
}

}  // namespace ingot::test
