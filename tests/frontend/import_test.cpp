// What only the C++ interface offers. The Python tests beside this go through the command line.

#include "frontend/import.h"

#include <gmock/gmock.h>
#include <onnx/defs/parser.h>

#include "tests/support/tensors.h"

namespace ingot::frontend {
namespace {

using testing::HasSubstr;

onnx::ModelProto sum_model() {
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, R"(
      <ir_version: 10, opset_import: ["" : 21]>
      main (float[batch, 2] x) => (y) <float[2] w = {1, 2}> { [shift] y = Add(x, w) })");
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  return model;
}

graph::Function import_bytes(const std::string& bytes, const ImportOptions& options = {}) {
  return import_onnx(std::as_bytes(std::span(bytes)), options);
}

TEST(ImportFromBytes, GivesTypesAndOrigins) {
  const graph::Function function = import_bytes(sum_model().SerializeAsString(), {.dims = {{"batch", 5}}});
  EXPECT_EQ(to_string(function.results.at(0).value.type()), "f32[5, 2]");
  ASSERT_EQ(function.nodes.size(), 1);
  EXPECT_EQ(function.nodes[0].origins, graph::Origins({{"shift", "Add", 21}}));
}

TEST(ImportFromBytes, RefusesExternalData) {
  onnx::ModelProto model = sum_model();
  onnx::TensorProto& weight = *model.mutable_graph()->mutable_initializer(0);
  weight.set_data_location(onnx::TensorProto::EXTERNAL);
  onnx::StringStringEntryProto& entry = *weight.add_external_data();
  entry.set_key("location");
  entry.set_value("weights.bin");
  EXPECT_THAT(test::error_of([&] { import_bytes(model.SerializeAsString()); }),
              HasSubstr(R"(its data is in the file "weights.bin", so the model must be given by its path)"));
}

TEST(ImportFromBytes, RefusesEveryTruncation) {
  const std::string bytes = sum_model().SerializeAsString();
  for (size_t length = 1; length < bytes.size(); ++length) {
    EXPECT_EQ(test::error_of([&] { import_bytes(bytes.substr(0, length)); }),
              "the data is not an ONNX model: it is cut short or damaged")
        << length;
  }
}

}  // namespace
}  // namespace ingot::frontend
