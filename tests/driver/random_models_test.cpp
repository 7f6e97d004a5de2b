// Compiled models against the oracle. For a longer run, set INGOT_MODELS to the number for each family, and
// INGOT_FIRST_SEED to start elsewhere. INGOT_DUMP names a folder for the stages of the last compilation.

#include "tests/driver/random_model.h"
#include "tests/support/machine.h"

namespace ingot::test {
namespace {

struct Family {
  const char* name;
  void (RandomModel::*build)();
  int quick_run;
};

void PrintTo(const Family& family, std::ostream* stream) { *stream << family.name; }

class RandomModels : public testing::TestWithParam<Family> {};

TEST_P(RandomModels, AgreeWithTheOracle) {
  const std::vector<std::string> targets = runnable_targets();
  const int64_t first = setting("INGOT_FIRST_SEED", 0);
  for (int64_t seed = first; seed < first + setting("INGOT_MODELS", GetParam().quick_run); ++seed) {
    RandomModel model(seed);
    (model.*GetParam().build)();
    CompileOptions options{.target = targets[seed % targets.size()]};
    if (const char* folder = std::getenv("INGOT_DUMP")) options.dump_directory = folder;
    EXPECT_TRUE(model.twin.agrees(options, seed % 4 == 0 ? 2 : 1)) << "seed " << seed;
    if (seed % 5 != 0) continue;
    options.optimize = false;
    EXPECT_TRUE(model.twin.agrees(options)) << "unoptimised, seed " << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Families, RandomModels,
    testing::Values(Family{"matmul", &RandomModel::matmul, 24}, Family{"conv", &RandomModel::conv, 24},
                    Family{"depthwise_conv", &RandomModel::depthwise_conv, 9},
                    Family{"wide_conv", &RandomModel::wide_conv, 9}, Family{"pool", &RandomModel::pool, 12},
                    Family{"reduction", &RandomModel::reduction, 24},
                    Family{"normalization", &RandomModel::normalization, 24},
                    Family{"attention", &RandomModel::attention, 12},
                    Family{"chain", &RandomModel::chain, 30}, Family{"tangle", &RandomModel::tangle, 18},
                    Family{"vision", &RandomModel::vision, 6}),
    [](const auto& family) { return family.param.name; });

}  // namespace
}  // namespace ingot::test
