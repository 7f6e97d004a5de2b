// Operators on strings, each of which is a call of one of the runtime's host functions.

#include "frontend/operators/text/strings.h"

#include "frontend/operators/math/conversion.h"
#include "runtime/host/frame.h"

namespace ingot::frontend {
namespace {

using graph::any_extent;

/// An attribute that is a flag.
int64_t as_flag(bool is_set) { return is_set ? 1 : 0; }

Value combine_strings(Builder& builder, const std::string& function, const Value& left, const Value& right,
                      DType dtype) {
  if (left.dtype() != right.dtype())
    throw Error("the operands are {} and {}, but must both be strings", name_of(left.dtype()),
                name_of(right.dtype()));
  const Shape shape = broadcast_shapes(builder, {left.shape(), right.shape()});
  return call_built_in(builder, function, {},
                       {broadcast_to(builder, left, shape), broadcast_to(builder, right, shape)},
                       {{dtype, shape}})[0];
}

DType widest_like(DType dtype) {
  if (dtype == DType::U64) return dtype;
  return holds_integers(dtype) || dtype == DType::Bool ? DType::I64 : DType::F64;
}

Results convert_string_concat(const Call& call) {
  return combine_strings(call.builder, "ingot.concatenate", string_input(call, 0), string_input(call, 1),
                         DType::String);
}

Results convert_regex_full_match(const Call& call) {
  const Value& input = string_input(call, 0);
  return call_built_in(call.builder, "ingot.match", {{{"pattern", call.text("pattern")}}}, {input},
                       {{DType::Bool, input.shape()}});
}

Results convert_string_split(const Call& call) {
  const Value& input = string_input(call, 0);
  const HostAttributes attributes{
      {{"delimiter", call.text("delimiter", "")}, {"most_splits", call.integer("maxsplit", -1)}}};
  return call_built_in(call.builder, "ingot.split", attributes, {input},
                       {{DType::String, join({input.shape(), {any_extent()}})}, {DType::I64, input.shape()}});
}

/// Whether the node's locale gives a case only to ASCII's letters. The others follow Unicode, and none need
/// be installed.
bool has_ascii_locale(const Call& call) {
  const std::string locale = call.text("locale", "");
  const std::string language = locale.substr(0, locale.find_first_of("_-."));
  if (language == "tr" || language == "az" || language == "crh")
    throw Refusal(R"(the locale "{}", which has rules of its own for the letter i, is not supported)",
                  locale);
  return locale == "C" || locale == "POSIX";
}

Results convert_string_normalizer(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = string_input(call, 0, 1, 2);
  if (input.rank() == 2)
    builder.require(equal(input.shape()[0], 1), "it takes one row of strings, not {}", {input.shape()[0]});
  const std::string action = call.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const std::vector<std::string> stopwords = call.texts("stopwords");
  const bool is_case_sensitive = call.flag("is_case_sensitive");
  const bool is_ascii = has_ascii_locale(call) || (action == "NONE" && is_case_sensitive);
  if (action == "NONE" && stopwords.empty()) return input;

  const HostAttributes attributes{{{"case", action == "NONE"    ? ""
                                            : action == "LOWER" ? "lower"
                                                                : "upper"},
                                   {"ascii", as_flag(is_ascii)},
                                   {"case_sensitive", as_flag(is_case_sensitive)},
                                   {"stopwords", stopwords}}};
  const Expr length = stopwords.empty() ? input.shape().back() : any_extent();
  const Value kept =
      call_built_in(builder, "ingot.normalize", attributes, {input}, {{DType::String, {length}}})[0];
  return input.rank() == 1 ? kept : reshape(builder, kept, {1, kept.shape()[0]});
}

Results convert_tokenizer(const Call& call) {
  const Value& input = string_input(call, 0, 1, 2);
  std::vector<std::string> separators = call.texts("separators");
  std::string pattern = call.text("tokenexp", "");
  if (separators.empty() == pattern.empty())
    throw Refusal(R"(it must have either "separators" or "tokenexp")");
  const int64_t least_characters = call.positive("mincharnum");
  if (pattern == "." || separators == std::vector<std::string>{""}) {
    if (least_characters > 1)
      throw Refusal(R"("mincharnum" is {}, but each token is one character)", least_characters);
    pattern.clear();
    separators.clear();
  }
  const HostAttributes attributes{{{"pattern", pattern},
                                   {"separators", separators},
                                   {"least_characters", least_characters},
                                   {"marks", as_flag(call.integer("mark") != 0)},
                                   {"padding", call.text("pad_value")}}};
  return call_built_in(call.builder, "ingot.tokenize", attributes, {input},
                       {{DType::String, join({input.shape(), {any_extent()}})}});
}

}  // namespace

Value string_constant(const std::vector<std::string>& strings) {
  return graph::constant(Tensor::from_strings({std::ssize(strings)}, strings));
}

const Value& string_input(const Call& call, size_t index, size_t least_rank, size_t most_rank) {
  const Value& input = call.input(index, least_rank, most_rank);
  if (input.dtype() != DType::String) throw Error(R"("{}" must hold strings)", call.node.inputs[index]);
  return input;
}

std::vector<Value> call_built_in(Builder& builder, const std::string& function, HostAttributes attributes,
                                 std::vector<Value> inputs, std::vector<graph::TensorType> outputs) {
  runtime::bind_host_function(function, attributes);
  return call_host(builder, function, std::move(attributes), std::move(inputs), std::move(outputs));
}

Value equal_strings(Builder& builder, const Value& left, const Value& right) {
  return combine_strings(builder, "ingot.equal", left, right, DType::Bool);
}

Value format_numbers(Builder& builder, const Value& numbers, Notation notation) {
  return call_built_in(builder, "ingot.format", {{{"fixed", as_flag(notation == Notation::Fixed)}}},
                       {convert(builder, numbers, widest_like(numbers.dtype()))},
                       {{DType::String, numbers.shape()}})[0];
}

Value parse_numbers(Builder& builder, const Value& strings, DType dtype) {
  const DType wide = widest_like(dtype);
  return call_built_in(builder, "ingot.parse", {{{"dtype", std::string(name_of(wide))}}}, {strings},
                       {{wide, strings.shape()}})[0];
}

OperatorTable string_operators() {
  return {
      {"RegexFullMatch", convert_regex_full_match},    {"StringConcat", convert_string_concat},
      {"StringNormalizer", convert_string_normalizer}, {"StringSplit", convert_string_split},
      {"com.microsoft.Tokenizer", convert_tokenizer},
  };
}

}  // namespace ingot::frontend
