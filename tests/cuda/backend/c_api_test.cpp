#include "vm/c_api.h"

#include <gmock/gmock.h>

#include "driver/compile.h"
#include "graph/ops/elementwise.h"
#include "runtime/dlpack.h"

namespace ingot {
namespace {

TEST(CudaFromC, LeavesResultsOnTheGpuAndTakesThemBack) {
  graph::Builder builder;
  const graph::Value x = builder.parameter("x", {DType::F32, {builder.size("n")}});
  builder.result("y", graph::apply(builder, tir::Op::Add, {x, x}));
  const std::string bytes = compile({builder.finish()}, {.target = "cuda:sm_80"}).to_bytes();
  ingot_executable* executable = nullptr;
  ingot_vm* vm = nullptr;
  ASSERT_EQ(ingot_load_from_memory(bytes.data(), bytes.size(), INGOT_COPY, &executable), INGOT_OK);
  EXPECT_EQ(ingot_vm_create_on_gpu(executable, 99, kDLCUDA, &vm), INGOT_ERROR);
  ASSERT_EQ(ingot_vm_create_on_gpu(executable, 0, kDLCUDA, &vm), INGOT_OK) << ingot_last_error();

  const Tensor values = Tensor::from<float>({3}, {1, -2, 5});
  const DLTensor on_host = runtime::to_dlpack(values);
  DLTensor on_gpu;
  ASSERT_EQ(ingot_run(vm, nullptr, &on_host, 1, &on_gpu, 1), INGOT_OK) << ingot_last_error();
  EXPECT_EQ(on_gpu.device.device_type, kDLCUDA);
  ASSERT_EQ(ingot_run_into(vm, nullptr, &on_gpu, 1, &on_host, 1), INGOT_OK) << ingot_last_error();
  EXPECT_THAT(std::vector(values.values<float>().begin(), values.values<float>().end()),
              testing::ElementsAre(4, -8, 20));
  ingot_vm_free(vm);
  ingot_executable_free(executable);
}

}  // namespace
}  // namespace ingot
