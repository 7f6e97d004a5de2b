// A poor schedule leaves a program that is right but slow, which no test of values would notice.

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/io/mapped_file.h"
#include "tests/driver/twin.h"
#include "tests/support/tensors.h"
#include "tir/text/parser.h"

namespace ingot::test {
namespace {

/// The lowered kernels of a model, as `--dump-ir` writes them.
std::vector<tir::Function> lowered_kernels(const graph::Function& model, const std::string& target) {
  const std::filesystem::path folder = testing::TempDir() + "rules" + std::to_string(getpid());
  compile({model}, {.target = target, .dump_directory = folder});
  std::vector<tir::Function> kernels;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().string().ends_with(".lowered.tir"))
      kernels.push_back(tir::parse_function(runtime::MappedFile(file.path()).text()));
  }
  std::filesystem::remove_all(folder);
  std::ranges::sort(kernels, {}, [](const tir::Function& kernel) { return kernel.name.back(); });
  return kernels;
}

/// The most elements that the body of one loop adds up, with vectors, in buffers that can live in registers.
int most_sums_in_flight(const tir::Stmt& body) {
  std::vector<tir::Buffer> small;
  tir::visit(body, [&](const tir::Stmt& statement) {
    const auto* allocate = statement.as<tir::Allocate>();
    const Expr length = allocate != nullptr ? allocate->buffer->shape[0] : Expr();
    if (length && length.is_integer() && length.integer() <= 512) small.push_back(allocate->buffer);
  });
  const auto sums_in = [&](const auto& self, const tir::Stmt& statement,
                           std::unordered_map<Expr, int>& lanes) -> void {
    if (const auto* store = statement.as<tir::Store>();
        store && store->value.lanes() > 1 && std::ranges::count(small, store->buffer) != 0 &&
        std::ranges::count(accesses_of(store->value), store->buffer, &tir::Access::buffer) != 0) {
      lanes[store->buffer(store->indices)] = store->value.lanes();
    }
    if (!statement.as<tir::For>())
      for_each_child(statement, [&](const tir::Stmt& child) { self(self, child, lanes); });
  };
  int most = 0;
  tir::visit(body, [&](const tir::Stmt& statement) {
    std::unordered_map<Expr, int> lanes;
    if (const auto* loop = statement.as<tir::For>()) sums_in(sums_in, loop->body, lanes);
    int total = 0;
    for (const auto& [sum, count] : lanes) total += count;
    most = std::max(most, total);
  });
  return most;
}

struct Case {
  const char* name;
  /// `n` is 28, as a constant or as a size.
  Value (*build)(Twin&, const Expr& n);
  /// How many vectors of sums it should keep in flight, at least.
  int vectors;
};

void PrintTo(const Case& each, std::ostream* stream) { *stream << each.name; }

Value convolve(Twin& twin, const Expr& n, const oracle::Point& weight, int64_t stride = 1,
               int64_t groups = 1) {
  const std::vector<oracle::Slide> window(2, {weight[2], stride, 1, weight[2] / 2, weight[2] / 2});
  const Value image = twin.transpose(twin.input({1, n, n, weight[1] * groups}), {0, 3, 1, 2});
  return twin.transpose(twin.curve(Curve::Relu, twin.conv(image, twin.weight(weight), window, groups)),
                        {0, 2, 3, 1});
}

const Case kCases[] = {
    {"matmul",
     [](Twin& twin, const Expr& n) {
       return twin.curve(Curve::Gelu, twin.matmul(twin.input({n, 300}), twin.weight({300, 500})));
     },
     8},
    {"batched_matmul",
     [](Twin& twin, const Expr& n) { return twin.matmul(twin.input({9, n, 70}), twin.input({9, 70, 90})); },
     8},
    {"first_layer", [](Twin& twin, const Expr& n) { return convolve(twin, n, {64, 3, 7, 7}, 2); }, 8},
    {"strided_conv", [](Twin& twin, const Expr& n) { return convolve(twin, n, {64, 32, 3, 3}, 2); }, 8},
    {"wide_conv", [](Twin& twin, const Expr& n) { return convolve(twin, n, {96, 96, 3, 3}); }, 8},
    {"depthwise_conv", [](Twin& twin, const Expr& n) { return convolve(twin, n, {96, 1, 3, 3}, 1, 96); }, 4},
    {"column_sums",
     [](Twin& twin, const Expr& n) {
       return twin.reduce(twin.input({n, 40, 1024}), graph::Reduce::Kind::Sum, {1});
     },
     2},
    {"softmax", [](Twin& twin, const Expr& n) { return twin.softmax(twin.input({n, 1000}), 1); }, 2},
    {"layer_norm",
     [](Twin& twin, const Expr& n) { return twin.normalize(twin.input({n, 768}), 1, 1e-5, true); }, 2},
    {"attention",
     [](Twin& twin, const Expr& n) {
       const Value scores = twin.matmul(twin.input({12, n, 64}), twin.input({12, 64, 200}));
       return twin.matmul(twin.softmax(scores, 2), twin.input({12, 200, 64}));
     },
     8},
};

class Rules : public testing::TestWithParam<Case> {};

TEST_P(Rules, MakeOneParallelKernelWithItsSumsInVectors) {
  for (const auto& [target, lanes, is_symbolic] :
       {std::tuple("x86-64-v3", 8, true), {"x86-64-v4", 16, false}}) {
    SCOPED_TRACE(target);
    Twin twin;
    twin.output(GetParam().build(twin, is_symbolic ? twin.size({28, 28, 28, 28}) : Expr(28)));
    const std::vector<tir::Function> kernels = lowered_kernels(twin.function(), target);
    // A product of a symbolic number of rows has a second version, for a few.
    const std::string_view name = GetParam().name;
    ASSERT_EQ(kernels.size(), is_symbolic && (name.ends_with("matmul") || name == "attention") ? 2 : 1);
    EXPECT_GE(most_sums_in_flight(kernels[0].body), GetParam().vectors * lanes);
    bool is_parallel = false;
    tir::visit(kernels[0].body, [&](const tir::Stmt& statement) {
      is_parallel |= statement.as<tir::For>() && statement.as<tir::For>()->kind == tir::LoopKind::Parallel;
    });
    EXPECT_TRUE(is_parallel);
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, Rules, testing::ValuesIn(kCases),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace ingot::test
