// The operators of ai.onnx.ml that take or give maps. A map is a vector of keys beside a vector of values.

#include "frontend/operators/math/conversion.h"
#include "frontend/operators/ml/keys.h"
#include "frontend/operators/tensors/in_parallel.h"
#include "frontend/operators/tensors/sorting.h"
#include "frontend/operators/text/strings.h"

namespace ingot::frontend {
namespace {

const Datum& map_input(const Call& call) {
  const Datum& datum = call.datum(0);
  if (!datum.keys || datum.tensor.rank() != 1) throw Error(R"("{}" must be a map)", call.node.inputs[0]);
  return datum;
}

/// A vector of copies of the scalar `fill`, with each value at its position unless that is out of range.
Value place(Builder& builder, const Value& values, const Value& positions, int64_t length,
            const Value& fill) {
  const auto in_order = [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Buffer placed = definition.buffer("placed", source->dtype, {length});
    definition.procedure("place", {}, [&](const Indices&) {
      const auto clear = [&](const Expr& at) { return store(placed, {at}, definition.input(2)({})); };
      const auto move = [&](const Expr& from) {
        return let("to", definition.input(1)({from}), [&](const Expr& to) {
          return when(within(to, length), store(placed, {to}, source({from})));
        });
      };
      return sequence({loop("at", length, clear), loop("from", source->shape[0], move)});
    });
    definition.output(placed);
  };
  const auto in_parallel = [=](Definition& definition) {
    const Buffer& source = definition.input(0);
    const Buffer placed = definition.buffer("placed", source->dtype, {length});
    definition.procedure("clear", {length},
                         [&](const Indices& at) { return store(placed, at, definition.input(2)({})); });
    const auto to = [&](const Expr& from) { return definition.input(1)({from}); };
    scatter_in_parallel(
        definition, {source->shape[0], 1, to, [&](const Expr& from, const Expr&) { return source({from}); }},
        [&](const Expr& from, const Expr&, const Expr& value) {
          return when(within(to(from), length), store(placed, {to(from)}, value));
        });
    definition.output(placed);
  };
  return builder.define("place", {values, positions, fill}, in_order, in_parallel)[0];
}

/// The positions of a vector's integers, from the least to the greatest.
Value sorted_order(Builder& builder, const Value& integers) {
  const auto in_order = [](Definition& definition) {
    const Buffer& keys = definition.input(0);
    const Buffer order = definition.buffer("order", DType::I64, keys->shape);
    definition.procedure("sort", {}, [&](const Indices&) {
      const Expr& count = keys->shape[0];
      return rank_first({count, count, [&](const Expr& item) { return sort_key(keys({item})); }},
                        [&](const Expr&, const auto& item) {
                          return loops({count},
                                       [&](const Indices& i) { return store(order, i, item(i[0])); });
                        });
    });
    definition.output(order);
  };
  const auto in_parallel = [](Definition& definition) {
    const Buffer& keys = definition.input(0);
    definition.output(
        sort_in_parallel(definition, {}, keys->shape[0], keys->shape[0],
                         order_by([&](const Indices&, const Expr& item) { return sort_key(keys({item})); })));
  };
  return builder.define("sort_keys", {integers}, in_order, in_parallel)[0];
}

Results convert_dict_vectorizer(const Call& call) {
  Builder& builder = call.builder;
  const Datum& input = map_input(call);
  const Tensor vocabulary = list_attribute(call, {"string_vocabulary", "int64_vocabulary"});
  Value row = place(builder, input.tensor, find_keys(builder, input.keys, vocabulary), vocabulary.size(),
                    graph::scalar(input.dtype(), 0));
  // A key that is listed twice fills both places.
  if (std::ssize(ascending_positions(vocabulary)) < vocabulary.size())
    row = gather(builder, row, find_keys(builder, graph::constant(vocabulary), vocabulary), 0);
  return reshape(builder, row, {1, vocabulary.size()});
}

Results convert_cast_map(const Call& call) {
  Builder& builder = call.builder;
  const Datum& input = map_input(call);
  if (input.keys.dtype() != DType::I64)
    throw Error("its keys must be i64, but are {}", name_of(input.keys.dtype()));
  const std::string to = call.choice("cast_to", {"TO_FLOAT", "TO_INT64", "TO_STRING"});
  const DType dtype = to == "TO_FLOAT" ? DType::F32 : to == "TO_INT64" ? DType::I64 : DType::String;
  // How floats are written, and the padding of strings, are ONNX Runtime's.
  const Value values = dtype == DType::String && input.dtype() != dtype
                           ? format_numbers(builder, input.tensor, Notation::Fixed)
                           : convert(builder, input.tensor, dtype);
  if (call.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE") {
    call.ignore({"max_map"});
    return reshape(builder, gather(builder, values, sorted_order(builder, input.keys), 0),
                   {1, values.shape()[0]});
  }
  const int64_t length = call.positive("max_map", 1);
  const Value positions = compute(builder, "check_keys", {input.keys}, input.keys.shape(),
                                  [=](Definition& definition, const Indices& at) {
                                    return definition.checked(minimum(definition.input(0)(at), length),
                                                              length + 1, "a key is negative");
                                  });
  const Value fill =
      dtype == DType::String ? graph::constant(Tensor::from_strings({}, {"0.f"})) : graph::scalar(dtype, 0);
  return reshape(builder, place(builder, values, positions, length, fill), {1, length});
}

Results convert_zip_map(const Call& call) {
  Builder& builder = call.builder;
  const Value& input = call.input(0, 1, 2);
  const Tensor labels = list_attribute(call, {"classlabels_strings", "classlabels_int64s"});
  builder.require(equal(input.shape().back(), labels.size()), "a row has {} values, but there are {} labels",
                  {input.shape().back(), labels.size()});
  Datum maps = reshape(builder, input, {input.rank() == 1 ? 1 : input.shape()[0], labels.size()});
  maps.keys = graph::constant(labels);
  // A map has each key once, and ONNX Runtime's are in ascending order.
  const std::vector<int64_t> order = ascending_positions(labels);
  if (std::ssize(order) == labels.size() && std::ranges::is_sorted(order)) return maps;
  const Value positions = graph::constant(Tensor::from<int64_t>({std::ssize(order)}, order));
  maps.tensor = gather(builder, maps.tensor, positions, 1);
  maps.keys = gather(builder, maps.keys, positions, 0);
  return maps;
}

}  // namespace

OperatorTable map_operators() {
  return {
      {"ai.onnx.ml.CastMap", convert_cast_map},
      {"ai.onnx.ml.DictVectorizer", convert_dict_vectorizer},
      {"ai.onnx.ml.ZipMap", convert_zip_map},
  };
}

}  // namespace ingot::frontend
