#include "frontend/operators/operand_kinds.h"

#include <set>

namespace ingot::frontend {
namespace {

using Names = std::set<std::string_view>;

bool takes_maps(std::string_view type) {
  static const Names names{"Identity", "ai.onnx.ml.CastMap", "ai.onnx.ml.DictVectorizer"};
  return names.contains(type);
}

bool takes_strings(std::string_view type) {
  // clang-format off
  static const Names names{
      // These only move them.
      "CenterCropPad", "Compress", "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements",
      "GatherND", "OneHot", "Pad", "Reshape", "ReverseSequence", "Scatter", "ScatterElements", "ScatterND",
      "Shape", "Size", "Slice", "SpaceToDepth", "Split", "Squeeze", "TensorScatter", "Tile", "Transpose",
      "Trilu", "Unsqueeze", "Where", "ai.onnx.ml.ArrayFeatureExtractor",
      "If", "Loop", "Scan", "Optional", "OptionalGetElement", "OptionalHasElement",
      "ConcatFromSequence", "SequenceAt", "SequenceConstruct", "SequenceErase", "SequenceInsert",
      "SequenceLength", "SequenceMap", "SplitToSequence",
      // These read them.
      "Cast", "CastLike", "Equal", "RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit",
      "TfIdfVectorizer", "ai.onnx.ml.CategoryMapper", "ai.onnx.ml.LabelEncoder", "ai.onnx.ml.OneHotEncoder",
      "com.microsoft.Tokenizer"};
  // clang-format on
  return names.contains(type) || takes_maps(type);
}

}  // namespace

void check_operand_kinds(const Call& call) {
  for (size_t index = 0; index < call.operands.size(); ++index) {
    const Datum& operand = call.operands[index];
    if (operand.keys && !takes_maps(call.node.qualified_type()))
      throw Refusal(R"("{}" holds a map, which this operator does not take)", call.node.inputs[index]);
    if (operand && operand.dtype() == DType::String && !takes_strings(call.node.qualified_type()))
      throw Refusal(R"("{}" holds strings, which this operator does not take)", call.node.inputs[index]);
  }
}

}  // namespace ingot::frontend
