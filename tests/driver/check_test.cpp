// `check` against faults that are planted in one kernel at a time.

#include "driver/check.h"

#include <gmock/gmock.h>
#include <onnx/defs/parser.h>

#include <cmath>

#include "driver/node_ledger.h"
#include "graph/ir/control_flow.h"
#include "graph/ops/elementwise.h"
#include "tests/support/tensors.h"
#include "tir/ir/traverse.h"

namespace ingot::driver {
namespace {

using namespace ::testing;
using tir::Expr;

/// Channels-last layouts, a folded scale, Winograd, stores into a concatenation, and merged projections.
constexpr const char* kNetwork = R"(
    (float[1, 3, 12, 12] x, float[32, 3, 3, 3] w1, float[32, 1, 1] w2, float[32, 32, 3, 3] w3,
     float[8, 32, 1, 1] w4, float[40, 16] w5, float[40, 16] w6) => (y, f)
    <int64[3] rows = {1, 40, 144}, int64[3] heads = {144, 2, 8}> {
      [stem] a = Conv<pads = [1, 1, 1, 1]>(x, w1)
      [scale] b = Mul(a, w2)
      [relu] c = Relu(b)
      [wide] d = Conv<pads = [1, 1, 1, 1]>(c, w3)
      [narrow] e = Conv(c, w4)
      [join] f = Concat<axis = 1>(d, e)
      [flatten] g = Reshape(f, rows)
      [tokens] h = Transpose<perm = [0, 2, 1]>(g)
      [query] q = MatMul(h, w5)
      [key] k = MatMul(h, w6)
      [query_heads] qs = Reshape(q, heads)
      [key_heads] ks = Reshape(k, heads)
      [sum] s = Add(qs, ks)
      [softmax] y = Softmax(s)
    })";

/// Inputs whose names start with "w" become random weights.
std::string parse_model(const std::string& text) {
  onnx::ModelProto model;
  const std::string header = R"(<ir_version: 10, opset_import: ["" : 21]> main )";
  const auto status = onnx::OnnxParser::Parse(model, (header + text).c_str());
  EXPECT_TRUE(status.IsOK()) << status.ErrorMessage();
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!input.name().starts_with('w')) continue;
    onnx::TensorProto& weight = *graph.add_initializer();
    weight.set_name(input.name());
    weight.set_data_type(onnx::TensorProto::FLOAT);
    for (const auto& extent : input.type().tensor_type().shape().dim()) weight.add_dims(extent.dim_value());
    const Tensor data = test::random_tensor(DType::F32, {weight.dims().begin(), weight.dims().end()},
                                            graph.initializer_size());
    for (const float value : data.values<float>()) weight.add_float_data(value / 4);
  }
  return model.SerializeAsString();
}

CheckReport check_model(const std::string& text, const CheckOptions& options = {}) {
  const std::string bytes = parse_model(text);
  return check([&](const CompileOptions& given) { return compile(std::as_bytes(std::span(bytes)), given); },
               options);
}

using Fault = std::function<Expr(const tir::Store&)>;

/// Changes what the kernels whose main node is `name` store in their outputs.
graph::Function plant(graph::Function function, const std::string& name, const Fault& fault) {
  for (graph::Node& node : function.nodes) {
    if (!node.as<graph::CallKernel>() || node.origins.empty() || node.origins[0].name != name) continue;
    graph::CallKernel call = *node.as<graph::CallKernel>();
    call.kernel.body = tir::rewrite(call.kernel.body, [&](const tir::Stmt& statement) -> tir::Stmt {
      const auto* store = statement.as<tir::Store>();
      if (store == nullptr || store->buffer != call.kernel.parameters.back()) return statement;
      return tir::Store{store->buffer, store->indices, fault(*store)};
    });
    node.op = std::make_shared<const graph::CallKernel>(std::move(call));
  }
  return graph::transform_bodies(std::move(function),
                                 [&](const auto& body) { return plant(body, name, fault); });
}

Finding finding_for(const std::string& text, const std::string& name, const Fault& fault) {
  CheckOptions options;
  options.compile.after_legalize = [&](const graph::Function& function) {
    return plant(function, name, fault);
  };
  const CheckReport report = check_model(text, options);
  EXPECT_EQ(report.findings.size(), 1) << to_string(report);
  return report.findings.at(0);
}

/// Adds to the elements from one position on along the last axis that the kernel stores.
Fault add_from(int64_t position, double amount) {
  return [=](const tir::Store& store) {
    return tir::select(store.indices.back() >= position, store.value + tir::like(store.value, amount),
                       store.value);
  };
}

std::vector<std::string> suspects_of(const Finding& finding) {
  std::vector<std::string> names;
  for (const vm::OnnxNode& node : finding.suspects) names.push_back(node.name);
  return names;
}

TEST(Check, PassesTheVeryKernelsThatCompileGives) {
  const std::string bytes = parse_model(kNetwork);
  const auto model = std::as_bytes(std::span(bytes));
  std::string checked_code;
  const CheckReport report = check([&](const CompileOptions& options) {
    const Executable executable = compile(model, options);
    if (options.optimize) checked_code = executable.program().machine_code;
    return executable;
  });
  EXPECT_TRUE(report.passed()) << to_string(report);
  // All but a, b and s, which exist only inside kernels.
  EXPECT_EQ(report.tensors, 11);
  EXPECT_TRUE(checked_code == compile(model).program().machine_code);
}

TEST(Check, NamesTheNodeOfAFusedKernel) {
  const Finding finding = finding_for(kNetwork, "stem", add_from(31, 1));
  EXPECT_EQ(finding.kind, Finding::Kind::DiffersFromPlain);
  EXPECT_EQ(finding.node.name, "stem");
  EXPECT_THAT(suspects_of(finding), ElementsAre("stem", "scale", "relu"));
  EXPECT_EQ(finding.tensor, "c");
  // The kernel's last axis is the model's second.
  EXPECT_EQ(finding.difference.count, 12 * 12);
  EXPECT_THAT(finding.difference.index, ElementsAre(0, 31, _, _));
  EXPECT_NEAR(finding.difference.actual - finding.difference.expected, 1, 1e-4);
}

TEST(Check, NamesOnePartOfAConcatenation) {
  const Finding finding = finding_for(kNetwork, "narrow", add_from(0, std::nan("")));
  EXPECT_EQ(finding.node.name, "narrow");
  EXPECT_THAT(suspects_of(finding), ElementsAre("narrow"));
  EXPECT_TRUE(std::isnan(finding.difference.actual));
}

TEST(Check, NamesOneOfTheProductsThatWereMerged) {
  const Finding finding = finding_for(kNetwork, "query", add_from(16, 0.1));
  EXPECT_EQ(finding.node.name, "key");
  EXPECT_THAT(finding.kernels, SizeIs(1));
}

TEST(Check, NamesTheIterationOfALoop) {
  constexpr const char* kLoop = R"(
      (float[batch, 4] x) => (y) <int64 count = {5}, float zero = {0}, float one = {1}> {
        [start] first = Mul(x, zero)
        [loop] y = Loop(count, , first) <body = body (int64 i, bool go, float[batch, 4] old) => (go, new) {
          [spread] even = Softmax(old)
          [top] most = ReduceMax(even)
          [quarter] step = Div(most, most)
          [grow] new = Add(old, step)
        }>
      })";
  // Iteration i gives i + 1. After the fault, the nodes before it in the body are wrong too.
  const Finding finding = finding_for(kLoop, "grow", [](const tir::Store& store) {
    return tir::select(store.value > tir::like(store.value, 2.5), store.value * 2, store.value);
  });
  EXPECT_EQ(finding.node.name, "grow");
  EXPECT_EQ(finding.iteration, 2);
}

TEST(NodeLedger, CountsArithmeticThatVanishesAsLost) {
  graph::Builder builder;
  builder.set_origins({{"exp", "Exp"}});
  builder.result("y", apply(builder, tir::Op::Exp, {builder.parameter("x", {DType::F32, {4}})}));
  NodeLedger ledger;
  ledger.imported({"exp", "Exp"}, frontend::NodeOutcome::Converted);
  ledger.before_pass(builder.finish(), "careless_pass");
  const std::vector<vm::AbsentNode> absent = ledger.absent_from({});
  ASSERT_EQ(absent.size(), 1);
  EXPECT_EQ(absent[0].fate, vm::Fate::Lost);
  EXPECT_THAT(absent[0].reason, HasSubstr("careless_pass"));
}

}  // namespace
}  // namespace ingot::driver
