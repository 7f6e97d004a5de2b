#pragma once

#include <functional>
#include <initializer_list>
#include <set>
#include <string_view>

#include "frontend/datum.h"
#include "frontend/limits.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// Imports a subgraph of the current node with the given inputs, and returns its outputs.
using SubgraphImporter = std::function<std::vector<Datum>(Builder&, const OnnxGraph&, std::vector<Datum>)>;

/// One ONNX node, as the function that converts it sees it. Asking for something that the node lacks, or
/// that is of another kind, throws Error. It notes what it is asked for: `refuse_unread` tells why.
struct Call {
  bool has_input(size_t index) const { return index < operands.size() && operands[index]; }
  const Datum& datum(size_t index) const;
  const Value& input(size_t index) const;
  /// The same, for an input whose rank must lie in a range.
  const Value& input(size_t index, size_t least_rank, size_t most_rank = SIZE_MAX) const;
  /// Null if it is omitted.
  Value optional_input(size_t index) const { return has_input(index) ? input(index) : Value(); }
  /// All of them, of which there is at least one.
  std::vector<Value> inputs() const;
  /// The operands from `first` on, of any kind. Some may be omitted.
  std::vector<Datum> data(size_t first = 0) const;

  size_t output_count() const { return node.outputs.size(); }
  bool wants_output(size_t index) const { return index < output_count() && !node.outputs[index].empty(); }

  bool has(std::string_view name) const { return attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// An integer that must be at least one.
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double number(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  /// A list that is missing is empty.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> numbers(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  Tensor tensor(std::string_view name) const;
  const OnnxGraph& subgraph(std::string_view name) const;
  OnnxType type(std::string_view name) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  /// The attribute "axis", counted from the front.
  size_t axis(size_t rank, std::optional<int64_t> fallback = {}) const;
  /// Throws Error if one of these flags, which ask for things that we lack, is set.
  void refuse_flags(std::initializer_list<std::string_view> names) const;
  /// A string that must be one of `choices`, the first of which is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  /// Integers that older opsets give as an attribute and newer ones as an input. Empty if there is neither.
  std::vector<Expr> integers(std::string_view name, size_t input_index, size_t most = kLongestList) const;
  /// An input that holds a few integers, such as a shape.
  std::vector<Expr> integers_input(size_t index, size_t most = kLongestList) const;
  /// An input that holds one integer.
  Expr integer_input(size_t index) const;

  /// Accepts attributes or inputs that the node may have, but on which its result does not depend.
  void ignore(std::initializer_list<std::string_view> names) const;
  void ignore_inputs(std::initializer_list<size_t> indices) const { read_inputs.insert(indices); }

  Builder& builder;
  const OnnxNode& node;
  int opset;
  std::vector<Datum> operands;
  /// The node's, with references to a function's attributes resolved.
  Attributes attributes;
  SubgraphImporter import_subgraph;
  /// Testing whether the node has one does not read it.
  mutable std::set<std::string> read_attributes;
  mutable std::set<size_t> read_inputs;
};

/// Thrown for an input that holds a shape or the like, and whose length only a run can tell. The importer
/// then converts the node once for each length.
struct UnknownLength : Error {
  UnknownLength(const std::string& message, size_t input) : Error(message), input(input) {}

  size_t input;
};

/// A node's outputs. Those that it does not want may be left out.
struct Results {
  Results(Value value) : data{std::move(value)} {}
  Results(Sequence sequence) : data{std::move(sequence)} {}
  Results(Datum datum) : data{std::move(datum)} {}
  Results(std::initializer_list<Value> values) : data(values.begin(), values.end()) {}
  Results(const std::vector<Value>& values) : data(values.begin(), values.end()) {}
  Results(std::vector<Datum> data) : data(std::move(data)) {}

  std::vector<Datum> data;
};

/// Throws an Error that names an attribute or input which the converter neither read nor ignored. It may be
/// misspelt, or new in the standard; either way the result would not be what the model's author meant.
void refuse_unread(const Call& call);

/// The second line of an error: the types of the inputs, and the short attributes.
std::string describe(const Call& call);

/// Counts a negative axis from the end. Throws Error if it is out of range.
size_t normalize_axis(int64_t axis, size_t rank);

}  // namespace ingot::frontend
