// The fallback's PTX is the only kind that no compilation shows to NVIDIA's assembler.

#include "runtime/cuda/fallback.h"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

namespace ingot::test {
namespace {

TEST(Fallback, PassesPtxas) {
  if (std::system("command -v ptxas > /dev/null") != 0) GTEST_SKIP() << "the CUDA toolkit is not installed";
  for (const DType dtype : {DType::F16, DType::BF16, DType::F32, DType::F64}) {
    const int oldest = dtype == DType::BF16 ? 80 : 75;
    const std::string command = fmt::format("LD_PRELOAD= ptxas -arch sm_{} -o /dev/null -", oldest);
    std::FILE* ptxas = popen(command.c_str(), "w");
    ASSERT_NE(ptxas, nullptr);
    std::fputs(runtime::cuda::fallback_ptx(dtype).c_str(), ptxas);
    EXPECT_EQ(pclose(ptxas), 0) << name_of(dtype);
  }
}

}  // namespace
}  // namespace ingot::test
