#include "tools/value_files.h"

#include <algorithm>

#include "frontend/datum.h"
#include "frontend/onnx/element_types.h"
#include "frontend/tensor_file.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/mapped_file.h"
#include "runtime/io/npy.h"
#include "tools/npz.h"
#include "vm/sample_inputs.h"

namespace ingot::tools {
namespace {

using frontend::kIsPresentSuffix;
using frontend::kKeysSuffix;
using frontend::kShapesSuffix;
using frontend::OnnxParameter;

bool holds_shapes_of(const vm::Parameter& parameter, const std::string& name) {
  return parameter.name == name + kShapesSuffix && parameter.dtype == DType::I64 &&
         parameter.shape.size() == 2 && parameter.shape[1] == vm::Dimension(frontend::Sequence::kWidth);
}

bool holds_presence_of(const vm::Parameter& parameter, const std::string& name) {
  return parameter.name == name + kIsPresentSuffix && parameter.dtype == DType::Bool &&
         parameter.shape.empty();
}

bool holds_keys_of(const vm::Parameter& parameter, const vm::Parameter& values) {
  const bool is_key = parameter.dtype == DType::I64 || parameter.dtype == DType::String;
  return parameter.name == values.name + kKeysSuffix && is_key && parameter.shape.size() == 1 &&
         (values.shape.size() == 1 || values.shape.size() == 2) && parameter.shape[0] == values.shape.back();
}

bool is_protobuf(const std::string& path) {
  return path.ends_with(".pb") && !runtime::is_npy(runtime::MappedFile(path).text());
}

}  // namespace

Tensor read_tensor(const std::string& path) {
  if (is_protobuf(path)) return frontend::read_tensor_file(path);
  const runtime::MappedFile file(path);
  if (runtime::is_npy(file.text())) return runtime::read_npy(path);
  const std::optional<std::string> kind = runtime::describe_foreign_file(file.text());
  throw Error("\"{}\" is neither a NumPy .npy file nor an ONNX tensor named *.pb{}", path,
              kind ? ": " + *kind : "");
}

std::vector<OnnxParameter> onnx_values(const std::vector<vm::Parameter>& parameters) {
  std::vector<OnnxParameter> values;
  for (size_t index = 0; index < parameters.size(); ++index) {
    const vm::Parameter& parameter = parameters[index];
    if (index > 0 && holds_keys_of(parameter, parameters[index - 1])) {
      values.back().type.key_type = frontend::element_type_of(parameter.dtype);
      values.back().type.is_sequence = parameters[index - 1].shape.size() == 2;
    } else if (!values.empty() && holds_shapes_of(parameter, values.back().name)) {
      values.back().type.is_sequence = true;
    } else if (!values.empty() && holds_presence_of(parameter, values.back().name)) {
      values.back().type.is_optional = true;
    } else {
      values.push_back({parameter.name, {.element_type = frontend::element_type_of(parameter.dtype)}});
    }
  }
  return values;
}

frontend::NamedTensors read_values(const std::map<std::string, std::string>& files,
                                   const std::vector<OnnxParameter>& values) {
  frontend::NamedTensors tensors;
  for (const auto& [name, path] : files) {
    if (name.empty()) {
      tensors.merge(read_npz(path));
      continue;
    }
    if (tensors.contains(name))
      throw Error("\"{}\" is given twice: by \"{}\", and in an archive", name, path);
    const auto value = std::ranges::find(values, name, &OnnxParameter::name);
    const bool is_in_parts = files.contains(name + kShapesSuffix) || files.contains(name + kKeysSuffix) ||
                             files.contains(name + kIsPresentSuffix);
    if (value != values.end() && !is_in_parts && is_protobuf(path)) {
      tensors.merge(frontend::read_value_file(path, *value));
    } else {
      tensors[name] = read_tensor(path);
    }
  }
  return tensors;
}

void fill_absent_inputs(const vm::Signature& signature, vm::Inputs& inputs) {
  for (const OnnxParameter& value : onnx_values(signature.inputs)) {
    const auto presence = inputs.find(value.name + kIsPresentSuffix);
    if (!value.type.is_optional || presence == inputs.end() || inputs.contains(value.name)) continue;
    if (presence->second.size() == 1 && presence->second.number_at(0) == 0)
      inputs[value.name] = vm::make_sample_inputs(signature, inputs).inputs.at(value.name);
  }
}

}  // namespace ingot::tools
