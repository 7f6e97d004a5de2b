#pragma once

// The tables of operators. To add an operator, write its converter and add a row to the table at the end of
// that file. One that the standard defines as a function of others needs no row.

#include <map>
#include <string>
#include <vector>

#include "frontend/call.h"

namespace ingot::frontend {

/// Builds the graph IR for one node. It serves every opset, and throws Error for a node that is not valid.
using Converter = Results (*)(const Call&);

struct OperatorRow {
  /// With its domain, unless that is the default one.
  const char* name;
  Converter converter;
};
using OperatorTable = std::vector<OperatorRow>;

OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable attention_operators();
OperatorTable control_flow_operators();
OperatorTable conversion_operators();
OperatorTable convolution_operators();
OperatorTable encoder_operators();
OperatorTable generator_operators();
OperatorTable group_query_operators();
OperatorTable indexing_operators();
OperatorTable linear_algebra_operators();
OperatorTable linear_model_operators();
OperatorTable map_operators();
OperatorTable microsoft_attention_operators();
OperatorTable microsoft_expert_operators();
OperatorTable microsoft_fused_operators();
OperatorTable microsoft_linear_attention_operators();
OperatorTable microsoft_quantization_operators();
OperatorTable microsoft_tensor_operators();
OperatorTable ngram_operators();
OperatorTable normalization_operators();
OperatorTable packed_weight_operators();
OperatorTable pooling_operators();
OperatorTable preprocessing_operators();
OperatorTable quantization_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable region_operators();
OperatorTable resize_operators();
OperatorTable rotary_operators();
OperatorTable sampling_operators();
OperatorTable selection_operators();
OperatorTable suppression_operators();
OperatorTable sequence_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable slicing_operators();
OperatorTable string_operators();
OperatorTable support_vector_operators();
OperatorTable tree_ensemble_operators();
OperatorTable weight_only_operators();
OperatorTable withdrawn_operators();

/// All the tables as one.
const std::map<std::string, Converter>& converters();
/// Null if there is none.
Converter find_converter(const std::string& name);

}  // namespace ingot::frontend
