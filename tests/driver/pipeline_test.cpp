// What the compiler promises of every model, beyond its values.

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstring>

#include "graph/ops/elementwise.h"
#include "runtime/io/mapped_file.h"
#include "tests/driver/twin.h"
#include "tests/support/machine.h"
#include "tests/support/tensors.h"
#include "vm/key_value_cache.h"

namespace ingot::test {
namespace {

using testing::HasSubstr;
using tir::Op;
using Kind = graph::Reduce::Kind;

std::vector<oracle::Slide> square(int64_t kernel, int64_t stride = 1) {
  return {2, {kernel, stride, 1, kernel / 2, kernel / 2}};
}

Value attend(Twin& twin, const Value& query, const Value& key, const Value& value) {
  const Value scores = twin.matmul(query, twin.transpose(key, {0, 2, 1}));
  return twin.matmul(twin.softmax(twin.apply(Op::Mul, scores, twin.scalar(0.25)), 2), value);
}

/// One kernel of each family, each large enough to be shared among threads.
void build_sampler(Twin& twin) {
  Value image = twin.conv(twin.input({1, 3, 40, 40}), twin.weight({48, 3, 3, 3}, 0.2), square(3, 2));
  image = twin.conv(twin.curve(Curve::Relu, image), twin.weight({48, 48, 3, 3}, 0.05), square(3));
  image = twin.conv(image, twin.weight({48, 1, 3, 3}), square(3), 48);
  const Value tokens =
      twin.normalize(twin.transpose(twin.reshape(image, {1, 48, 400}), {0, 2, 1}), 2, 1e-5, true);
  const Value mixed = attend(twin, tokens, tokens, twin.matmul(tokens, twin.weight({48, 40})));
  twin.output(mixed);
  twin.output(twin.reduce(mixed, Kind::Sum, {0, 1, 2}));
}

TEST(Pipeline, GivesTheSameBytesEveryTime) {
  std::vector<std::string> artifacts;
  for (const char* name : {"first.ingot", "second.ingot"}) {
    Twin twin;
    build_sampler(twin);
    const std::string path = testing::TempDir() + std::to_string(getpid()) + name;
    compile({twin.function()}).save(path);
    artifacts.emplace_back(runtime::MappedFile(path).text());
    std::remove(path.c_str());
  }
  EXPECT_TRUE(artifacts[0] == artifacts[1]);
}

TEST(Pipeline, GivesTheSameBitsOnAnyNumberOfThreads) {
  Twin twin;
  build_sampler(twin);
  const Executable executable = compile({twin.function()});
  const std::array inputs{random_tensor(DType::F32, {1, 3, 40, 40}, 1)};
  VirtualMachine alone(executable, {1});
  const std::span<const Tensor> expected = alone.run_positional(inputs);
  for (const int threads : {2, 5}) {
    VirtualMachine machine(executable, {threads});
    const std::span<const Tensor> actual = machine.run_positional(inputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(std::memcmp(actual[i].data(), expected[i].data(), actual[i].bytes()), 0) << threads;
    }
  }
}

TEST(Pipeline, CompilesForAnotherProcessor) {
  Twin twin;
  build_sampler(twin);
  EXPECT_EQ(compile({twin.function()}, {.target = "aarch64"}).program().target, "aarch64");
}

TEST(Pipeline, CompilesIdenticalKernelsOnce) {
  const auto count_kernels = [](int layers) {
    Twin twin;
    Value value = twin.input({twin.size({3, 0, 1, 9}), 24});
    for (int i = 0; i < layers; ++i)
      value = twin.curve(Curve::Tanh, twin.matmul(value, twin.weight({24, 24})));
    twin.output(value);
    EXPECT_TRUE(twin.agrees({}));
    return compile({twin.function()}).program().kernels.size();
  };
  EXPECT_EQ(count_kernels(4), count_kernels(1));
}

TEST(Pipeline, ReturnsInputsConstantsViewsAndRepeats) {
  for (const bool optimize : {true, false}) {
    Twin twin;
    const Expr n = twin.size({3, 0, 1, 9});
    const Value input = twin.input({n, 6});
    const Value weight = twin.weight({2, 3});
    const Value computed = twin.softmax(input, 1);
    for (const Value& value :
         {input, weight, twin.reshape(input, {n * 6}), computed, twin.reshape(computed, {6, n}), computed,
          twin.transpose(twin.weight({200, 100}), {1, 0}), twin.curve(Curve::Negate, computed), input}) {
      twin.output(value);
    }
    EXPECT_TRUE(twin.agrees({.optimize = optimize}));
  }
}

TEST(Pipeline, OverwritesAnOperandOnlyWhenNothingElseNeedsIt) {
  const std::function<Value(Twin&, const Value&, const Value&)> blocks[] = {
      [](Twin& twin, const Value& other, const Value& x) {
        return twin.apply(Op::Add, twin.matmul(other, twin.weight({20, 20})), x);
      },
      [](Twin& twin, const Value&, const Value& x) {
        return twin.apply(Op::Add, twin.matmul(x, twin.weight({20, 20})), x);
      },
      [](Twin& twin, const Value&, const Value& x) {
        return twin.apply(Op::Add, x, twin.transpose(x, {1, 0}));
      },
      [](Twin& twin, const Value&, const Value& x) { return twin.slice(x, 1, {19, 20, -1}); },
      [](Twin& twin, const Value& other, const Value& x) {
        return twin.matmul(twin.apply(Op::Add, twin.matmul(other, other), x), x);
      },
      [](Twin& twin, const Value&, const Value& x) {
        const Value flipped = twin.slice(twin.reshape(x, {400}), 0, {399, 400, -1});
        return twin.apply(Op::Sub, x, twin.reshape(flipped, {20, 20}));
      },
  };
  for (const auto& block : blocks) {
    Twin twin;
    const Value input = twin.input({20, 20});
    // Being read twice keeps the block's result out of the kernel after it, and out of the outputs.
    const Value result = block(twin, input, twin.softmax(input, 1));
    twin.output(twin.reduce(result, Kind::Max, {1}));
    twin.output(twin.reduce(result, Kind::Sum, {0}));
    EXPECT_TRUE(twin.agrees({}));
    EXPECT_TRUE(twin.agrees({.optimize = false}));
  }
}

TEST(Pipeline, StoresStraightIntoAConcatenation) {
  for (const size_t axis : {1, 2}) {
    Twin twin;
    const Value input = twin.input({twin.size({3, 0, 1, 9}), 1, 21});
    const Value first = twin.softmax(input, 2);
    // This has a life of its own between the first part and the second.
    const Value between = twin.matmul(input, twin.weight({21, 21}));
    const Value second = twin.apply(Op::Add, twin.normalize(input, 2, 0.1, true), between);
    const Value joined = twin.concat(first, second, axis);
    twin.output(axis == 1 ? joined : twin.softmax(joined, 2));
    twin.output(twin.reduce(joined, Kind::Sum, {0}));
    EXPECT_TRUE(twin.agrees({}));
    // One launch for each of the operators above, but none for the sum of two or for the concatenation.
    // The product has two versions.
    EXPECT_EQ(compile({twin.function()}).program().call_sites.size(), axis == 1 ? 5 : 6);
  }
}

TEST(Pipeline, ChecksSizesAndIndicesOnEachRunAndNamesTheNode) {
  graph::Builder builder;
  const Value table = builder.parameter("table", {DType::F32, {builder.size("n"), 20}});
  const Value indices = builder.parameter("indices", {DType::I64, {builder.size("m")}});
  const Value bias = builder.parameter("bias", {DType::F32, {builder.size("k")}});
  builder.set_origins({{"lookup", "Gather", 13}});
  const Value rows = graph::gather(builder, table, indices, 0);
  builder.set_origins({{"shift", "Add", 14}});
  builder.result("y", graph::apply(builder, Op::Add, {rows, bias}));
  VirtualMachine machine(compile({builder.finish()}), {1});
  const auto error_with = [&](int64_t index, int64_t biases) {
    return error_of([&] {
      machine.run_positional(std::array{fenced(random_tensor(DType::F32, {3, 20}, 1)),
                                        Tensor::from<int64_t>({2}, {0, index}),
                                        fenced(random_tensor(DType::F32, {biases}, 2))});
    });
  };
  EXPECT_EQ(error_with(3, 20), "node \"lookup\" (Gather, opset 13): an index is out of range");
  EXPECT_THAT(error_with(-4, 20), HasSubstr("an index is out of range"));
  EXPECT_THAT(
      error_with(2, 7),
      HasSubstr("(Add, opset 14): the operands do not broadcast: one has extent 20 where another has 7"));
  EXPECT_EQ(error_with(-3, 1), "no error");
}

TEST(Pipeline, ChecksAReshapeBeforeAnythingIsStoredUnderItsShape) {
  graph::Builder builder;
  const Value input = builder.parameter("x", {DType::F32, {builder.size("n")}});
  builder.result("y", graph::reshape(builder, graph::apply(builder, Op::Neg, {input}), {2, 2}));
  const graph::Function function = builder.finish();
  const std::array fitting{Tensor::from<float>({4}, {1, 2, 3, 4})};
  const std::array too_long{Tensor::zeros(DType::F32, {1 << 22})};
  for (const bool optimize : {true, false}) {
    VirtualMachine machine(compile({function}, {.optimize = optimize}), {1});
    EXPECT_THAT(error_of([&] { machine.run_positional(too_long); }),
                HasSubstr("a tensor of 4194304 elements cannot take a shape of 4"));
    const Tensor expected = Tensor::from<float>({2, 2}, {-1, -2, -3, -4});
    EXPECT_TRUE(is_close(machine.run_positional(fitting)[0], expected));
  }
}

TEST(Pipeline, BroadcastsSizesThatTurnOutToBeOne) {
  Twin twin;
  const Expr n = twin.size({1, 21, 0, 19});
  const Expr m = twin.size({21, 1, 1, 19});
  twin.output(twin.apply(Op::Sub, twin.input({m, n}), twin.input({n, m})));
  twin.output(twin.matmul(twin.input({n, 3, 5}), twin.input({m, 5, 7})));
  EXPECT_TRUE(twin.agrees({}));
}

TEST(Pipeline, GrowsCachesThatEachNameTheirOwnLength) {
  graph::Builder builder;
  const Value fresh = builder.parameter("fresh", {DType::F32, {1, 1, 2, 1}});
  for (int i = 0; i < 40; ++i) {
    const Expr length = builder.size(fmt::format("length{}", i));
    const Value past = builder.parameter(fmt::format("past{}", i), {DType::F32, {1, 1, length, 1}});
    const Value present = graph::concat(builder, {past, fresh}, 2);
    builder.result(fmt::format("present{}", i), present);
    builder.result(fmt::format("total{}", i),
                   graph::reduce(builder, present, Kind::Sum, {0, 1, 2, 3}, false));
  }
  const Executable executable = compile({builder.finish()});
  VirtualMachine machine(executable, {1});
  KeyValueCache cache(executable);
  const vm::Inputs inputs{{"fresh", Tensor::from<float>({1, 1, 2, 1}, {1, 2})}};
  for (int step = 1; step <= 4; ++step)
    EXPECT_EQ(cache.run(machine, inputs)["total39"].number_at(0), 3 * step);
}

struct Extreme {
  const char* name;
  Value (*build)(Twin&);
};

void PrintTo(const Extreme& each, std::ostream* stream) { *stream << each.name; }

Value repeat(int times, Value value, const std::function<Value(const Value&)>& step) {
  for (int i = 0; i < times; ++i) value = step(value);
  return value;
}

/// A compiler that copied or unrolled without limit would not finish on these.
const Extreme kExtremes[] = {
    {"long_window",
     [](Twin& twin) {
       return twin.conv(twin.input({1, 1, 900}), twin.weight({20, 1, 400}, 0.05), {{400, 160, 1, 200, 200}});
     }},
    {"wide_depthwise",
     [](Twin& twin) {
       return twin.conv(twin.input({1, 20, 14, 14}), twin.weight({20, 1, 31, 31}, 0.1), square(31), 20);
     }},
    {"dilated_depthwise",
     [](Twin& twin) {
       const Value image = twin.input({1, 21, 9, twin.size({30, 1, 2, 70})});
       return twin.conv(image, twin.weight({21, 1, 7, 7}), {2, {7, 2, 3, 9, 9}}, 21);
     }},
    {"nested_concats",
     [](Twin& twin) {
       const Value part = twin.input({twin.size({3, 0, 1, 5}), 5});
       return repeat(60, part, [&](auto& x) { return twin.concat(x, twin.curve(Curve::Tanh, part), 1); });
     }},
    {"doubling_concats",
     [](Twin& twin) { return repeat(12, twin.input({3}), [&](auto& x) { return twin.concat(x, x, 0); }); }},
    {"shared_operands",
     [](Twin& twin) {
       return repeat(60, twin.input({37}), [&](auto& x) {
         return twin.apply(Op::Max, x, twin.apply(Op::Mul, x, twin.scalar(-0.5)));
       });
     }},
    {"stencils",
     [](Twin& twin) {
       return repeat(12, twin.input({50}), [&](auto& x) {
         const Expr length = x.shape()[0] - 1;
         return twin.apply(Op::Max, twin.slice(x, 0, {0, length}), twin.slice(x, 0, {1, length}));
       });
     }},
    {"shuffles",
     [](Twin& twin) {
       return repeat(12, twin.input({6, 35}),
                     [&](auto& x) { return twin.transpose(twin.reshape(x, {10, 21}), {1, 0}); });
     }},
    {"symbolic_shuffles",
     [](Twin& twin) {
       const Shape shape{twin.size({3, 0, 1, 5}), twin.size({7, 2, 1, 4}), 3};
       return repeat(8, twin.input(shape),
                     [&](auto& x) { return twin.reshape(twin.transpose(x, {2, 0, 1}), shape); });
     }},
    {"reflections",
     [](Twin& twin) {
       return repeat(10, twin.input({twin.size({3, 2, 1, 9})}),
                     [&](auto& x) { return twin.pad(x, 0, 2, 1, graph::PadMode::Reflect); });
     }},
    {"shuffled_result",
     [](Twin& twin) {
       return repeat(12, twin.softmax(twin.input({6, 35}), 1),
                     [&](auto& x) { return twin.transpose(twin.reshape(x, {10, 21}), {1, 0}); });
     }},
};

class Extremes : public testing::TestWithParam<Extreme> {};

TEST_P(Extremes, AgreeWithTheOracle) {
  Twin twin;
  twin.output(GetParam().build(twin));
  EXPECT_TRUE(twin.agrees({}));
}

INSTANTIATE_TEST_SUITE_P(Pipeline, Extremes, testing::ValuesIn(kExtremes),
                         [](const auto& each) { return each.param.name; });

class OtherDTypes : public testing::TestWithParam<DType> {};

TEST_P(OtherDTypes, GoThroughEveryRule) {
  Twin twin(GetParam());
  const Value image = twin.input({1, 10, 6, twin.size({7, 1, 2, 19})});
  const Value rows = twin.input({twin.size({5, 0, 1, 30}), 70});
  twin.output(twin.conv(image, twin.weight({21, 10, 3, 3}), square(3)));
  twin.output(twin.conv(image, twin.weight({10, 1, 3, 3}), square(3, 2), 10));
  twin.output(twin.pool(image, oracle::Pooling::Max, square(3)));
  twin.output(twin.curve(Curve::Relu, twin.matmul(rows, twin.weight({70, 37}))));
  twin.output(twin.matmul(rows, twin.transpose(rows, {1, 0})));
  twin.output(twin.reduce(rows, Kind::Sum, {0}));
  twin.output(twin.reduce(rows, Kind::Min, {1}));
  const std::vector<std::string> targets = runnable_targets();
  EXPECT_TRUE(twin.agrees({.target = targets[static_cast<size_t>(GetParam()) % targets.size()]}));
}

INSTANTIATE_TEST_SUITE_P(Pipeline, OtherDTypes,
                         testing::Values(DType::I8, DType::I32, DType::I64, DType::F16, DType::BF16,
                                         DType::F64),
                         [](const auto& dtype) { return std::string(runtime::name_of(dtype.param)); });

}  // namespace
}  // namespace ingot::test
