#include "frontend/operators/operators.h"

namespace ingot::frontend {

const std::map<std::string, Converter>& converters() {
  static const std::map<std::string, Converter> all = [] {
    std::map<std::string, Converter> rows;
    for (const auto table : {
             activation_operators,
             arithmetic_operators,
             attention_operators,
             control_flow_operators,
             conversion_operators,
             convolution_operators,
             encoder_operators,
             generator_operators,
             indexing_operators,
             linear_algebra_operators,
             microsoft_quantization_operators,
             map_operators,
             ngram_operators,
             normalization_operators,
             packed_weight_operators,
             pooling_operators,
             quantization_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             region_operators,
             resize_operators,
             sampling_operators,
             selection_operators,
             suppression_operators,
             sequence_operators,
             shape_operators,
             signal_operators,
             slicing_operators,
             string_operators,
             linear_model_operators,
             preprocessing_operators,
             support_vector_operators,
             tree_ensemble_operators,
             group_query_operators,
             weight_only_operators,
             rotary_operators,
             withdrawn_operators,
             microsoft_attention_operators,
             microsoft_expert_operators,
             microsoft_fused_operators,
             microsoft_linear_attention_operators,
             microsoft_tensor_operators,
         }) {
      for (const OperatorRow& row : table()) {
        INGOT_ASSERT(!rows.contains(row.name), "{} is in two tables", row.name);
        rows[row.name] = row.converter;
      }
    }
    return rows;
  }();
  return all;
}

Converter find_converter(const std::string& name) {
  const auto found = converters().find(name);
  return found == converters().end() ? nullptr : found->second;
}

}  // namespace ingot::frontend
