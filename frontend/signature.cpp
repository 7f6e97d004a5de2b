#include "frontend/signature.h"

#include <fmt/format.h>

#include <set>

#include "frontend/limits.h"
#include "frontend/onnx/element_types.h"
#include "frontend/value_file.h"
#include "runtime/core/text.h"

namespace ingot::frontend {
namespace {

using Sizes = std::map<std::string, int64_t>;

std::vector<OnnxType::Dimension> declared_dimensions(const OnnxParameter& input) {
  return input.type.shape.value_or(std::vector<OnnxType::Dimension>());
}

/// The declared dimensions, with a name of its own for each that is tied to no other and not fixed.
std::vector<OnnxType::Dimension> dimensions_of(const OnnxParameter& input, const ImportOptions& options) {
  std::vector<OnnxType::Dimension> dimensions = declared_dimensions(input);
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const auto* name = std::get_if<std::string>(&dimensions[i]);
    if (name == nullptr || options.dims.contains(*name)) continue;
    if (is_placeholder(*name) || options.untied.contains(*name))
      dimensions[i] = fmt::format("{}_dim{}", input.name, i);
  }
  return dimensions;
}

Expr checked_size(int64_t size) {
  if (size < 0 || size > tir::kLargestSize) throw Error("{} cannot be the size of a dimension", size);
  return size;
}

/// Gives the symbols of an input the sizes that a shape implies, which then hold for the other inputs too.
void bind_symbols(const OnnxParameter& input, const ImportOptions& options, Sizes& sizes) {
  if (!input.type.shape || !options.shapes.contains(input.name)) return;
  const std::vector<int64_t>& shape = options.shapes.at(input.name);
  const auto refusal = [&](const std::string& reason) {
    return Error(R"(input "{}" cannot have the shape [{}]: {})", input.name, fmt::join(shape, ", "), reason);
  };
  const std::vector<OnnxType::Dimension> dimensions = dimensions_of(input, options);
  for (size_t i = 0; i < std::max(shape.size(), dimensions.size()); ++i) {
    const auto* symbol =
        shape.size() == dimensions.size() ? std::get_if<std::string>(&dimensions[i]) : nullptr;
    if (symbol != nullptr) {
      const int64_t size = sizes.emplace(*symbol, shape[i]).first->second;
      if (size != shape[i]) throw refusal(fmt::format(R"("{}" is already {})", *symbol, size));
    } else if (shape.size() != dimensions.size() || std::get<int64_t>(dimensions[i]) != shape[i]) {
      throw refusal("the model declares " + to_string(input.type));
    }
  }
}

Sizes fixed_sizes(const OnnxGraph& graph, const ImportOptions& options) {
  std::set<std::string> names;
  std::set<std::string> symbols;
  Sizes sizes = options.dims;
  for (const OnnxParameter& input : graph.inputs) {
    if (!names.insert(input.name).second) throw Error(R"(the model has two inputs named "{}")", input.name);
    for (const auto& dimensions : {declared_dimensions(input), dimensions_of(input, options)}) {
      for (const OnnxType::Dimension& dimension : dimensions) {
        if (const auto* symbol = std::get_if<std::string>(&dimension)) symbols.insert(*symbol);
      }
    }
    bind_symbols(input, options, sizes);
  }
  symbols.erase("");
  const auto require_known = [](const std::string& name, const std::set<std::string>& known,
                                const char* kind) {
    if (!known.contains(name))
      throw Error(R"(the model has no {} "{}"; it has {})", kind, name, runtime::quoted_names(known));
  };
  for (const auto& [name, shape] : options.shapes) require_known(name, names, "input");
  for (const auto& [name, size] : options.dims) require_known(name, symbols, "symbolic dimension");
  for (const std::string& name : options.untied) require_known(name, symbols, "symbolic dimension");
  return sizes;
}

/// A batch of one, an image of the usual side, or a sentence.
int64_t typical_size(size_t axis, size_t rank) {
  return axis == 0 && rank > 1 ? 1 : axis >= 2 && rank >= 4 ? 224 : 128;
}

Shape shape_of(Builder& builder, const OnnxParameter& input, const ImportOptions& options,
               const Sizes& sizes) {
  Shape shape;
  if (options.shapes.contains(input.name)) {
    check_rank(options.shapes.at(input.name).size());
    for (const int64_t size : options.shapes.at(input.name)) shape.push_back(checked_size(size));
    return shape;
  }
  if (!input.type.shape) throw Error("the model does not give its rank, so fix its shape with --shape");
  for (const OnnxType::Dimension& dimension : dimensions_of(input, options)) {
    const auto* symbol = std::get_if<std::string>(&dimension);
    shape.push_back(symbol == nullptr ? checked_size(std::get<int64_t>(dimension))
                    : sizes.contains(*symbol)
                        ? checked_size(sizes.at(*symbol))
                        : builder.size(*symbol, typical_size(shape.size(), input.type.shape->size())));
  }
  return shape;
}

/// A sequence's shapes, a map's keys and an optional's presence are further parameters, named after the
/// input.
Datum declare_input(Builder& builder, const OnnxParameter& input, const ImportOptions& options,
                    const Sizes& sizes) {
  const DType dtype = input.type.dtype();
  Datum datum;
  if (input.type.key_type != 0) {
    if (input.type.is_sequence || input.type.is_optional)
      throw Error("it is {}, and only a single map is supported", to_string(input.type));
    const Shape shape = shape_of(builder, input, options, sizes);
    datum = builder.parameter(input.name, {dtype, shape});
    datum.keys = builder.parameter(input.name + kKeysSuffix, {dtype_from_onnx(input.type.key_type), shape});
  } else if (input.type.is_sequence) {
    datum = Sequence{
        .dtype = dtype,
        .elements = builder.parameter(input.name, {dtype, {builder.size(input.name + "_elements")}}),
        .shapes = builder.parameter(input.name + kShapesSuffix,
                                    {DType::I64, {builder.size(input.name + "_length"), Sequence::kWidth}})};
    for (size_t rank = 0; rank <= Sequence::kWidth; ++rank) {
      if (!input.type.shape || rank == checked_item_rank(input.type.shape->size()))
        datum.sequence->outline.add(Shape(rank));
    }
  } else {
    datum = builder.parameter(input.name, {dtype, shape_of(builder, input, options, sizes)});
  }
  if (input.type.is_optional)
    datum.is_present = builder.parameter(input.name + kIsPresentSuffix, {DType::Bool, {}});
  return datum;
}

Value open_rank_result(Builder& builder, const Datum& output) {
  const Value result({.type = output.tensor.type()});
  builder.append({std::make_shared<const graph::OpenRankResult>(output.cases), {output.tensor}, {result}});
  return result;
}

}  // namespace

bool is_placeholder(const std::string& dimension_name) {
  static const std::set<std::string> placeholders{"", "?", "None", "*", "-1", "unk"};
  return placeholders.contains(dimension_name);
}

std::vector<Datum> declare_inputs(Builder& builder, const OnnxGraph& graph, const ImportOptions& options) {
  const Sizes sizes = fixed_sizes(graph, options);
  std::vector<Datum> inputs;
  for (const OnnxParameter& input : graph.inputs) {
    try {
      inputs.push_back(declare_input(builder, input, options, sizes));
    } catch (const Error& error) {
      throw Error(R"(input "{}": {})", input.name, error.what());
    }
  }
  return inputs;
}

void declare_outputs(Builder& builder, const OnnxGraph& graph, const std::vector<Datum>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = graph.outputs[i].name;
    const Datum& output = outputs[i];
    if (!output) throw Error("an omitted operand is used as a value");
    if (output.sequence) {
      const Sequence packed = pack(builder, *output.sequence);
      builder.result(name, packed.elements);
      builder.result(name + kShapesSuffix, packed.shapes);
    } else {
      builder.result(name, output.cases.empty() ? output.tensor : open_rank_result(builder, output));
    }
    if (output.keys) builder.result(name + kKeysSuffix, output.keys);
    if (output.is_present) builder.result(name + kIsPresentSuffix, output.is_present);
  }
}

}  // namespace ingot::frontend
