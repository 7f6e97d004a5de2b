#include "vm/c_api.h"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "runtime/dlpack.h"
#include "tests/vm/allocations.h"
#include "tests/vm/support.h"
#include "vm/key_value_cache.h"

namespace ingot::vm {
namespace {

using runtime::from_dlpack;
using runtime::to_dlpack;

#define EXPECT_STATUS(call, status, text) \
  EXPECT_EQ(call, status);                \
  EXPECT_THAT(ingot_last_error(), ::testing::HasSubstr(text))

class CApi : public ::testing::Test {
 protected:
  CApi() { open(program); }
  ~CApi() override { close(); }

  void open(const Program& model) {
    close();
    const std::string bytes = Executable(model).to_bytes();
    ASSERT_EQ(ingot_load_from_memory(bytes.data(), bytes.size(), INGOT_COPY, &executable), INGOT_OK);
    ASSERT_EQ(ingot_vm_create(executable, 3, &vm), INGOT_OK);
  }

  void close() {
    ingot_executable_free(std::exchange(executable, nullptr));
    ingot_vm_free(std::exchange(vm, nullptr));
  }

  void expect_right_run(ingot_vm* machine, int64_t rows) {
    const Tensor given = random_floats({rows, 5});
    const DLTensor described = to_dlpack(given);
    DLTensor result;
    ASSERT_EQ(ingot_run(machine, nullptr, &described, 1, &result, 1), INGOT_OK) << ingot_last_error();
    expect_two_layers(program, given, from_dlpack(result));
  }

  const Program program = two_layers();
  const Tensor x = random_floats({4, 5});
  DLTensor input = to_dlpack(x);
  DLTensor output{};
  ingot_executable* executable = nullptr;
  ingot_vm* vm = nullptr;
};

TEST_F(CApi, LoadsFromAFileAndFromBorrowedMemory) {
  const TemporaryFolder folder;
  Executable(program).save(folder / "model.ingot");
  const runtime::MappedFile file(folder / "model.ingot");
  EXPECT_TRUE(file.text() == Executable(program).to_bytes());
  for (const bool borrows : {false, true}) {
    close();
    ASSERT_EQ(borrows ? ingot_load_from_memory(file.data(), file.size(), INGOT_BORROW, &executable)
                      : ingot_load((folder / "model.ingot").c_str(), &executable),
              INGOT_OK);
    ASSERT_EQ(ingot_vm_create(executable, 0, &vm), INGOT_OK);
    ingot_executable_free(std::exchange(executable, nullptr));
    for (const int64_t rows : {3, 0, 100}) expect_right_run(vm, rows);
  }
}

TEST_F(CApi, MapsAFileOnlyOnRequest) {
  const TemporaryFolder folder;
  const std::string path = folder / "model.ingot";
  Executable(program).save(path);
  for (const auto load_file : {ingot_load, ingot_load_mapped}) {
    close();
    ASSERT_EQ(load_file(path.c_str(), &executable), INGOT_OK);
    const std::string maps(std::istreambuf_iterator<char>(std::ifstream("/proc/self/maps").rdbuf()), {});
    EXPECT_EQ(maps.find(path) != std::string::npos, load_file == ingot_load_mapped);
    ASSERT_EQ(ingot_vm_create(executable, 0, &vm), INGOT_OK);
    expect_right_run(vm, 3);
  }
}

/// Its cache gains `x`, and it gives the last number that the cache had before.
Program one_token_behind() {
  const auto tokens = [](const char* name, const char* count) {
    return Parameter{name, DType::I64, {1, 1, count, 1}};
  };
  const Parameter last{"last", DType::I64, {}};
  FunctionBuilder ordinary(
      {{tokens("past", "length"), tokens("x", "count")}, {tokens("present", "total"), last}});
  FunctionBuilder cached(
      {{tokens("past", "capacity"), tokens("x", "count"), {"length", DType::U8, {0, "length"}}},
       {tokens("past", "count"), last}},
      kCachedFunction);
  const IntegerRegister one = cached.integer(1);
  const IntegerRegister count = cached.define(op::InputDim{1, 2});
  cached.emit(op::Copy{cached.define(op::Output{0, {one, one, count, one}}), cached.define(op::Input{1}),
                       cached.define(op::Compute{IntegerOp::Mul, count, cached.integer(sizeof(int64_t))})});
  const BufferRegister result = cached.define(op::Output{1});
  const IntegerRegister length = cached.define(op::InputDim{2, 1});
  const uint32_t if_empty = cached.emit(op::JumpIf{cached.define(op::Compute{IntegerOp::Lt, length, one})});
  const IntegerRegister position = cached.define(op::Compute{IntegerOp::Sub, length, one});
  cached.emit(
      op::WriteInteger{result, cached.integer(0), DType::I64,
                       cached.define(op::ReadInteger{cached.define(op::Input{0}), position, DType::I64})});
  cached.land(if_empty);
  return {.functions = {ordinary.finish(), cached.finish()}};
}

TEST_F(CApi, KeepsACache) {
  ingot_cache* cache = nullptr;
  EXPECT_STATUS(ingot_cache_create(executable, 0, &cache), INGOT_ERROR, "the model has no cache");
  open(one_token_behind());
  ASSERT_EQ(ingot_cache_create(executable, 0, &cache), INGOT_OK);
  ingot_signature signature;
  ASSERT_EQ(ingot_cache_signature(cache, &signature), INGOT_OK);
  EXPECT_STREQ(signature.inputs[signature.input_count - 1].name, "x");
  EXPECT_STREQ(signature.outputs[0].name, "last");

  const auto feed = [&](const std::vector<int64_t>& values) {
    const Tensor tokens = Tensor::from<int64_t>({1, 1, std::ssize(values), 1}, values);
    const DLTensor described = to_dlpack(tokens);
    EXPECT_EQ(ingot_run_cached(vm, cache, &described, 1, &output, 1), INGOT_OK) << ingot_last_error();
    return from_dlpack(output);
  };
  feed({10, 11, 12});
  EXPECT_EQ(feed({13}).integer_at(0), 12);
  EXPECT_EQ(ingot_cache_truncate(cache, 2), INGOT_OK);
  EXPECT_STATUS(ingot_run_cached(vm, cache, &input, 1, &output, 1), INGOT_ERROR, "has dtype f32");
  EXPECT_STATUS(ingot_run_cached(vm, nullptr, &input, 1, &output, 1), INGOT_MISUSE, "`cache` is null");
  EXPECT_EQ(feed({14}).integer_at(0), 11);
  int64_t length = 0;
  EXPECT_EQ(ingot_cache_length(cache, &length), INGOT_OK);
  EXPECT_EQ(length, 3);
  ingot_cache_free(cache);
}

/// Makes a call in a shortage, and if that fails it, again with memory to spare.
void insist(Shortage& shortage, const std::function<ingot_status()>& call,
            const std::function<void()>& after_failure = {}) {
  ingot_status status = INGOT_OK;
  shortage.during([&] { status = call(); });
  if (status == INGOT_OK) return;
  EXPECT_EQ(status, INGOT_ERROR);
  EXPECT_THAT(ingot_last_error(), ::testing::ContainsRegex("out of memory|cannot start 3 threads"));
  if (after_failure) after_failure();
  ASSERT_EQ(call(), INGOT_OK) << ingot_last_error();
  ingot_vm_cancel(nullptr);  // The last error holds memory, and so must be the same in every count.
}

TEST_F(CApi, SurvivesEveryShortageAndLeaksNothing) {
  const std::string bytes = Executable(program).to_bytes();
  const Tensor larger = random_floats({9, 5});
  const DLTensor larger_input = to_dlpack(larger);
  close();
  ingot_vm_cancel(nullptr);
  const int64_t points = for_each_shortage([&](Shortage& shortage) {
    ingot_signature signature;
    DLManagedTensor* kept = nullptr;
    insist(shortage,
           [&] { return ingot_load_from_memory(bytes.data(), bytes.size(), INGOT_COPY, &executable); });
    insist(shortage, [&] { return ingot_get_signature(executable, nullptr, &signature); });
    insist(shortage, [&] { return ingot_vm_create(executable, 3, &vm); });
    insist(shortage, [&] { return ingot_run(vm, nullptr, &input, 1, &output, 1); });
    insist(
        shortage, [&] { return ingot_run(vm, nullptr, &larger_input, 1, &output, 1); },
        [&] { expect_two_layers(program, x, from_dlpack(output)); });
    insist(shortage, [&] { return ingot_keep_output(vm, 0, &kept); });
    const Tensor y = Tensor::empty(DType::F32, x.shape());
    const DLTensor destination = to_dlpack(y);
    insist(shortage, [&] { return ingot_run_into(vm, nullptr, &input, 1, &destination, 1); });
    close();
    expect_two_layers(program, x, y);
    expect_two_layers(program, larger, from_dlpack(kept->dl_tensor));
    kept->deleter(kept);
  });
  EXPECT_GT(points, 50);
}

TEST_F(CApi, AShortageLeavesACacheAsItWas) {
  open(one_token_behind());
  ingot_vm_free(std::exchange(vm, nullptr));
  ingot_vm_cancel(nullptr);
  for_each_shortage([&](Shortage& shortage) {
    ingot_cache* cache = nullptr;
    ASSERT_EQ(ingot_vm_create(executable, 1, &vm), INGOT_OK);
    insist(shortage, [&] { return ingot_cache_create(executable, 0, &cache); });
    for (int64_t token = 0; token < 3; ++token) {
      const Tensor tokens = Tensor::from<int64_t>({1, 1, 1, 1}, {token});
      const DLTensor described = to_dlpack(tokens);
      insist(shortage, [&] { return ingot_run_cached(vm, cache, &described, 1, &output, 1); });
      if (token > 0) EXPECT_EQ(from_dlpack(output).integer_at(0), token - 1);
    }
    ingot_cache_free(cache);
    ingot_vm_free(std::exchange(vm, nullptr));
  });
}

TEST_F(CApi, CancelsAnEndlessRun) {
  FunctionBuilder builder({}, "endless");
  builder.emit(op::Jump{0});
  Program both = program;
  both.functions.push_back(builder.finish());
  open(both);
  std::jthread canceller([&] { EXPECT_EQ(ingot_vm_cancel(vm), INGOT_OK); });
  EXPECT_STATUS(ingot_run(vm, "endless", nullptr, 0, nullptr, 0), INGOT_CANCELLED, "the run was cancelled");
  canceller.join();
  EXPECT_EQ(ingot_run(vm, nullptr, &input, 1, &output, 1), INGOT_CANCELLED);
  EXPECT_EQ(ingot_vm_resume(vm), INGOT_OK);
  expect_right_run(vm, 3);
  EXPECT_STATUS(ingot_vm_cancel(nullptr), INGOT_MISUSE, "`vm` is null");
}

TEST_F(CApi, ProfilesAndKeepsItsResults) {
  const char* csv = nullptr;
  ASSERT_EQ(ingot_run(vm, nullptr, &input, 1, &output, 1), INGOT_OK);
  const Tensor other = random_floats({4, 5});
  input = to_dlpack(other);
  ASSERT_EQ(ingot_profile(vm, nullptr, &input, 1, 3, &csv), INGOT_OK);
  EXPECT_THAT(csv, ::testing::HasSubstr(R"("bias_tanh","Add","/layer/Add | /layer/Tanh","",2,)"));
  expect_two_layers(program, x, from_dlpack(output));
  EXPECT_STATUS(ingot_profile(vm, nullptr, &input, 1, 0, &csv), INGOT_ERROR, "at least 1");
  EXPECT_STATUS(ingot_profile(vm, nullptr, &input, 0, 1, &csv), INGOT_ERROR, "number of inputs is 0");
}

TEST_F(CApi, DescribesTheSignature) {
  ingot_signature signature;
  ASSERT_EQ(ingot_get_signature(executable, nullptr, &signature), INGOT_OK);
  ASSERT_EQ(signature.input_count, 1);
  ASSERT_EQ(signature.output_count, 1);
  const ingot_parameter& first = signature.inputs[0];
  EXPECT_EQ(fmt::format("{} {} {} {} [{} {}, {}{}] -> {}", first.name, first.dtype.code, first.dtype.bits,
                        first.ndim, first.shape[0], first.symbols[0], first.shape[1], first.symbols[1],
                        signature.outputs[0].name),
            "x 2 32 2 [-1 rows, 5] -> y");
  EXPECT_STATUS(ingot_get_signature(executable, "other", &signature), INGOT_ERROR, "no function \"other\"");
}

TEST_F(CApi, ResultsMayBeFedBackOrKept) {
  std::vector<std::pair<Tensor, DLManagedTensor*>> runs;
  for (int run = 0; run < 4; ++run) {
    runs.emplace_back(from_dlpack(input).clone(), nullptr);
    const void* before = input.data;
    ASSERT_EQ(ingot_run(vm, "main", &input, 1, &input, 1), INGOT_OK);
    EXPECT_NE(input.data, before);
    if (run > 1) ASSERT_EQ(ingot_keep_output(vm, 0, &runs.back().second), INGOT_OK);
  }
  expect_right_run(vm, 4);
  close();
  for (const auto& [given, kept] : std::span(runs).subspan(2)) {
    expect_two_layers(program, given, from_dlpack(kept->dl_tensor));
    kept->deleter(kept);
  }
}

TEST_F(CApi, WritesIntoTheCallersMemoryAndNoFurther) {
  const Tensor memory = Tensor::from<float>({37}, std::vector<float>(37, 7));
  const Tensor y(DType::F32, {4, 5}, &memory.values<float>()[16], nullptr);
  output = to_dlpack(y);
  ASSERT_EQ(ingot_run_into(vm, nullptr, &input, 1, &output, 1), INGOT_OK);
  expect_right_run(vm, 4);  // Which must not write there again.
  expect_two_layers(program, x, y);
  EXPECT_EQ(memory.number_at(15) + memory.number_at(36), 14);

  const Tensor nothing(DType::F32, {0, 5}, nullptr, nullptr);
  output = to_dlpack(nothing);
  EXPECT_EQ(ingot_run_into(vm, nullptr, &output, 1, &output, 1), INGOT_OK);
}

TEST_F(CApi, RefusesBadTensorsAndGoesOn) {
  const Tensor y = Tensor::zeros(DType::F32, {5, 5});
  int64_t transposed[] = {1, 4};
  int64_t negative[] = {-4, 5};
  const std::pair<std::function<void(DLTensor&, DLTensor&)>, std::string> cases[] = {
      {[](auto& in, auto&) { in.dtype.code = kDLInt; }, "input \"x\" has dtype i32"},
      {[](auto& in, auto&) { in.dtype.lanes = 4; }, "inputs[0]: the DLPack dtype with code 2, 32 bits and 4"},
      {[](auto& in, auto&) { in.device.device_type = kDLVulkan; }, "on DLPack's device type 7"},
      {[](auto& in, auto&) { in.ndim = -1; }, "negative rank"},
      {[](auto& in, auto&) { in.shape = nullptr; }, "shape is a null pointer"},
      {[&](auto& in, auto&) { in.shape = negative; }, "negative dimension"},
      {[](auto& in, auto&) { in.data = nullptr; }, "is a null pointer"},
      {[&](auto&, auto& out) { out = to_dlpack(y); },
       "it is f32[4, 5], but the tensor given for it is f32[5, 5]"},
      {[](auto&, auto& out) { out.dtype.code = kDLInt; }, "the tensor given for it is i32[4, 5]"},
      {[&](auto&, auto& out) { out.strides = transposed; }, "outputs[0]: a tensor that is written to"},
      {[](auto&, auto& out) { out.byte_offset = 2; }, "output \"y\" is not aligned"},
      {[](auto&, auto& out) { out.device.device_type = kDLCUDA; }, "output \"y\" is on cuda:0"},
      {[](auto& in, auto& out) { in.data = static_cast<float*>(out.data) + 1; }, "overlaps input \"x\""}};
  for (const auto& [spoil, cause] : cases) {
    output = input = to_dlpack(x);
    output.data = y.data();
    spoil(input, output);
    EXPECT_STATUS(ingot_run_into(vm, nullptr, &input, 1, &output, 1), INGOT_ERROR, cause);
  }
  expect_right_run(vm, 3);
}

TEST_F(CApi, RefusesBadCalls) {
  DLManagedTensor* kept = nullptr;
  EXPECT_STATUS(ingot_keep_output(vm, 0, &kept), INGOT_ERROR, "there is no output 0");
  EXPECT_STATUS(ingot_run(vm, nullptr, &input, 0, &output, 1), INGOT_ERROR, "number of inputs is 0");
  EXPECT_STATUS(ingot_run(vm, nullptr, &input, 1, &output, 0), INGOT_ERROR, "number of outputs is 0");
  EXPECT_STATUS(ingot_run_into(vm, nullptr, &input, 1, nullptr, 0), INGOT_ERROR, "number of outputs is 0");
  EXPECT_STATUS(ingot_run(vm, nullptr, nullptr, 1, &output, 1), INGOT_MISUSE, "`inputs` is null");
  EXPECT_STATUS(ingot_run(vm, nullptr, &input, 1, nullptr, 1), INGOT_MISUSE, "`outputs` is null");
  EXPECT_STATUS(ingot_run(nullptr, nullptr, &input, 1, &output, 1), INGOT_MISUSE, "`vm` is null");
  close();
  EXPECT_STATUS(ingot_load("absent", nullptr), INGOT_MISUSE, "`executable` is null");
  EXPECT_STATUS(ingot_load("absent", &executable), INGOT_ERROR, "No such file");

  Program foreign = program;
  foreign.cpu_features = {"sse2", "neon"};
  const std::string bytes = Executable(foreign).to_bytes();
  ASSERT_EQ(ingot_load_from_memory(bytes.data(), bytes.size(), INGOT_COPY, &executable), INGOT_OK);
  EXPECT_STATUS(ingot_vm_create(executable, 1, &vm), INGOT_WRONG_CPU, "this CPU lacks");
}

TEST_F(CApi, ThreadsShareAnExecutableButNotAVm) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      ingot_vm* own = nullptr;
      ASSERT_EQ(ingot_vm_create(executable, 2, &own), INGOT_OK);
      const Tensor y = Tensor::empty(DType::F32, x.shape());
      const DLTensor destination = to_dlpack(y);
      for (int64_t rows = 1; rows < 40; ++rows) {
        expect_right_run(own, rows);
        const ingot_status status = ingot_run_into(vm, nullptr, &input, 1, &destination, 1);
        if (status != INGOT_MISUSE) expect_two_layers(program, x, y);
      }
      ingot_vm_free(own);
    });
  }
}

TEST_F(CApi, AVmWorksOnBothSidesOfAFork) {
  expect_right_run(vm, 500);
  const pid_t child = fork();
  expect_right_run(vm, 700);
  open(program);
  expect_right_run(vm, 300);
  if (child == 0) _exit(HasFailure() ? 1 : 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Dlpack, ReadsAnyStridesAtAnyAlignment) {
  std::mt19937 generator;
  const auto draw = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(generator);
  };
  std::vector<uint8_t> memory(4096);
  for (uint8_t& byte : memory) byte = draw(0, 255);
  for (int trial = 0; trial < 500; ++trial) {
    const DType dtype = std::array{DType::U8, DType::F16, DType::I32, DType::F64}[trial % 4];
    std::vector<int64_t> shape(draw(0, 4));
    std::vector<int64_t> strides(shape.size());
    for (int64_t axis = std::ssize(shape) - 1, dense = 1; axis >= 0; dense *= shape[axis--]) {
      shape[axis] = draw(0, 3);
      strides[axis] = draw(0, 1) == 0 ? dense : draw(-9, 9);
    }
    const int64_t offset = 2048 + draw(0, 1);
    const Tensor tensor = from_dlpack({memory.data(),
                                       {kDLCPU, 0},
                                       static_cast<int>(shape.size()),
                                       runtime::dtype_to_dlpack(dtype),
                                       shape.data(),
                                       strides.data(),
                                       static_cast<uint64_t>(offset)});
    const auto bytes = static_cast<int64_t>(size_of(dtype));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % bytes, 0);
    bool is_dense = true;
    for (int64_t position = 0; position < tensor.size(); ++position) {
      int64_t element = 0;
      for (int64_t axis = std::ssize(shape) - 1, rest = position; axis >= 0; rest /= shape[axis--])
        element += rest % shape[axis] * strides[axis];
      is_dense &= element == position;
      const uint8_t* expected = &memory[offset + element * bytes];
      ASSERT_TRUE(
          std::equal(expected, expected + bytes, static_cast<uint8_t*>(tensor.data()) + position * bytes));
    }
    EXPECT_EQ(tensor.data() == &memory[offset], is_dense && offset % bytes == 0);
  }
}

TEST(Dlpack, KnowsEveryTypeOfWholeBytes) {
  for (int number = 0; number <= static_cast<int>(DType::F4E2M1); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (bits_of(dtype) < 8) {
      EXPECT_ERROR(runtime::dtype_to_dlpack(dtype), "cannot pass through DLPack");
    } else {
      EXPECT_EQ(runtime::dtype_from_dlpack(runtime::dtype_to_dlpack(dtype)), dtype);
    }
  }
}

TEST(RunInto, RefusesOutputsThatOverlap) {
  FunctionBuilder builder({{}, {{"a", DType::I64, {}}, {"b", DType::I64, {}}}});
  for (const uint32_t output : {0, 1}) builder.define(op::Output{output});
  VirtualMachine machine{Executable(program_of(builder))};
  const std::vector<Tensor> twice(2, Tensor::zeros(DType::I64, {}));
  EXPECT_ERROR(machine.run_into({}, twice), "output \"b\" overlaps output \"a\"");
}

}  // namespace
}  // namespace ingot::vm
