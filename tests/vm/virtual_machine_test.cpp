#include <elf.h>

#include <thread>

#include "tests/vm/allocations.h"
#include "tests/vm/support.h"
#include "vm/machine/observer.h"

namespace ingot::vm {
namespace {

TEST(VirtualMachine, ServesEverySizeOnAnyThreads) {
  const Executable executable(two_layers(37));
  for (const int threads : {1, 2, 5}) {
    VirtualMachine machine(executable, {.threads = threads});
    for (const int64_t rows : {3, 0, 1, 500, 7}) {
      const Tensor x = random_floats({rows, 37});
      expect_two_layers(executable.program(), x, machine.run({{"x", x}})["y"]);
    }
  }
}

TEST(VirtualMachine, SeveralShareOneExecutable) {
  const Executable executable(two_layers());
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      VirtualMachine machine(executable, {.threads = 2});
      for (int64_t rows = 1; rows < 40; ++rows) {
        const Tensor x = random_floats({rows, 5});
        expect_two_layers(executable.program(), x, machine.run({{"x", x}})[0]);
      }
    });
  }
}

TEST(VirtualMachine, RepeatedRunAllocatesNothing) {
  for (const int threads : {1, 3}) {
    VirtualMachine machine(Executable(two_layers()), {.threads = threads});
    const std::vector<Tensor> inputs{random_floats({100, 5})};
    const int64_t at_start = allocation_count();
    machine.run_positional(inputs);
    const int64_t after_first = allocation_count();
    for (int run = 0; run < 20; ++run) machine.run_positional(inputs);
    EXPECT_EQ(allocation_count(), after_first);
    EXPECT_GT(after_first, at_start);

    // Nor when the caller holds each result during the next run.
    Tensor held;
    for (int run = 0; run < 2; ++run) held = machine.run_positional(inputs)[0];
    const int64_t after_both = allocation_count();
    for (int run = 0; run < 20; ++run) held = machine.run_positional(inputs)[0];
    EXPECT_EQ(allocation_count(), after_both);
  }
}

TEST(VirtualMachine, OutputsOutliveLaterRunsAndTheMachine) {
  const Program program = two_layers();
  std::vector<std::pair<Tensor, Tensor>> runs;
  {
    VirtualMachine machine{Executable(program)};
    for (int run = 0; run < 5; ++run) {
      const Tensor x = random_floats({4, 5});
      runs.emplace_back(x, machine.run({{"x", x}})[0].reshaped({4, 5}));
    }
  }
  for (const auto& [x, y] : runs) expect_two_layers(program, x, y);
}

TEST(VirtualMachine, KeepsOnlyTheMemoryThatItUsuallyNeeds) {
  FunctionBuilder builder({{{"size", DType::I64, {}}}, {}});
  const BufferRegister size = builder.define(op::Input{0});
  builder.define(
      op::Reserve{builder.new_slot(), builder.define(op::ReadInteger{size, builder.integer(0), DType::I64})});
  VirtualMachine machine{Executable(program_of(builder))};
  const auto kept_after = [&](int64_t bytes) {
    machine.run({{"size", Tensor::from<int64_t>({}, {bytes})}});
    return static_cast<int64_t>(machine.working_bytes());
  };
  constexpr int64_t kSmall = 1000;
  constexpr int64_t kLarge = 100 << 20;
  EXPECT_EQ(kept_after(kLarge), kLarge);  // For all it knows, every run will be like the first.
  for (int run = 0; run < 8; ++run) EXPECT_LE(kept_after(kSmall), kSmall);
  EXPECT_EQ(kept_after(kLarge), 0);
  for (int run = 0; run < 8; ++run) EXPECT_EQ(kept_after(run % 2 == 0 ? kLarge : kSmall), kLarge);
  for (int run = 0; run < 8; ++run) kept_after(kSmall);
  EXPECT_EQ(machine.working_bytes(), kSmall);
}

TEST(VirtualMachine, TakesItsOwnResultsAsInputs) {
  const Program program = two_layers();
  VirtualMachine machine{Executable(program)};
  const std::span<const Tensor> first = machine.run_positional(std::vector{random_floats({4, 5})});
  const Tensor copy = first[0].clone();
  expect_two_layers(program, copy, machine.run_positional(first)[0]);
}

TEST(VirtualMachine, ReportsTheFirstFailureAndGoesOn) {
  FunctionBuilder builder({{{"codes", DType::I32, {"n"}}}, {}});
  builder.emit(op::Launch{
      kFail, builder.define(op::InputDim{0, 0}), builder.integer(0), {builder.define(op::Input{0})}});
  const Executable executable(program_of(builder));
  for (const int threads : {1, 4}) {
    VirtualMachine machine(executable, {.threads = threads});
    const Tensor codes = Tensor::zeros(DType::I32, {1000});
    std::ranges::fill(codes.values<int32_t>().subspan(240), 1);
    codes.values<int32_t>()[240] = 2;
    for (int run = 0; run < 50; ++run) EXPECT_ERROR(machine.run({{"codes", codes}}), "second {failure}");
    EXPECT_THROW(machine.run({{"codes", Tensor::from<int32_t>({1}, {3})}}), InternalError);
    EXPECT_EQ(machine.run({{"codes", Tensor::zeros(DType::I32, {1000})}}).size(), 0);
  }
}

TEST(VirtualMachine, KeepsTheKernelAbisPromises) {
  FunctionBuilder builder({{{"x", DType::F32, {0}}}, {}});
  builder.emit(
      op::Launch{kUseLimits, builder.integer(200), builder.integer(0), {builder.define(op::Input{0})}});
  builder.emit(op::Launch{kFail, builder.integer(0), builder.integer(0), {}});
  EXPECT_NO_THROW(VirtualMachine(Executable(program_of(builder)), {.threads = 3}).run({{"x", Tensor()}}));
}

TEST(VirtualMachine, StartsItsOwnBuffersOnACacheLine) {
  struct : Observer {
    void on_launch(uint32_t, const runtime::KernelCall& call) override {
      for (void* buffer : call.buffers) offsets.push_back(reinterpret_cast<uintptr_t>(buffer) % 64);
    }
    std::vector<size_t> offsets;
  } observer;
  VirtualMachine machine{Executable(two_layers())};
  machine.set_observer(&observer);
  machine.run({{"x", random_floats({3, 5})}});
  EXPECT_EQ(observer.offsets, std::vector<size_t>(6, 0));
}

TEST(VirtualMachine, ChecksInputs) {
  FunctionBuilder builder(
      {{{"ids", DType::I64, {"batch", "seq"}}, {"x", DType::F32, {"", 3, "seq", ""}}}, {}});
  VirtualMachine machine{Executable(program_of(builder))};
  const Tensor ids = Tensor::zeros(DType::I64, {2, 7});
  const auto floats = [](std::vector<int64_t> shape) { return Tensor::zeros(DType::F32, std::move(shape)); };
  const Tensor x = floats({1, 3, 7, 4});
  const Tensor misaligned(DType::F32, x.shape(), static_cast<char*>(x.data()) + 1, nullptr);
  const std::pair<Inputs, std::string> cases[] = {
      {{{"ids", ids}, {"X", x}}, R"(the model has no input "X"; its inputs: "ids", "x")"},
      {{{"ids", ids}}, R"(input "x" (f32[?, 3, seq, ?]) is missing; the model's inputs: "ids", "x")"},
      {{{"ids", floats({2, 7})}, {"x", x}},
       "input \"ids\" has dtype f32, but the model takes i64\n  expected: i64[batch, seq]   given: f32[2, "
       "7]"},
      {{{"ids", ids}, {"x", floats({3, 7})}}, "input \"x\" has rank 2, but the model takes rank 4"},
      {{{"ids", ids}, {"x", floats({1, 4, 7, 4})}}, "has size 4 on axis 1, but the model takes 3"},
      {{{"ids", ids}, {"x", floats({1, 3, 8, 4})}},
       R"("x" makes "seq" 8 on axis 2, but input "ids" makes it 7 on axis 1)"},
      {{{"ids", ids}, {"x", floats({0, 3, 7, int64_t{1} << 49})}}, "a size of more than 2^48 on axis 3"},
      {{{"ids", ids}, {"x", misaligned}}, "not aligned"}};
  for (const auto& entry : cases) EXPECT_ERROR(machine.run(entry.first), entry.second);
  EXPECT_ERROR(machine.run_positional({&ids, 1}), "the number of inputs is 1, but the model takes 2");
  EXPECT_ERROR(machine.run({{"ids", ids}, {"x", x}})["y"], "no output \"y\"; its outputs: none");
  EXPECT_ERROR(machine.run({{"ids", ids}, {"x", x}})[0], "no output 0");
}

Program version_program(int version, std::string_view function = kMainFunction) {
  FunctionBuilder builder({{}, {{"version", DType::I64, {}}, {"another", DType::Bool, {}}}}, function);
  builder.emit(
      op::Launch{kWriteVersion, builder.integer(1), builder.integer(0), {builder.define(op::Output{0})}});
  builder.define(op::Output{1});
  return program_of(builder, version);
}

TEST(VirtualMachine, KeepsLoadedLibrariesApart) {
  std::vector<VirtualMachine> machines;
  for (int round = 0; round < 12; ++round) {
    if (round % 3 == 2) machines.erase(machines.begin());
    const int version = 1 + round % 2;
    EXPECT_EQ(machines.emplace_back(Executable(version_program(version))).run({})[0].integer_at(0), version);
  }
}

TEST(VirtualMachine, RunsFunctionsByName) {
  Program program = two_layers();
  program.functions.push_back(version_program(1, "other").functions[0]);
  VirtualMachine machine{Executable(program)};
  const Outputs outputs = machine.run({}, "other");
  EXPECT_EQ(outputs.begin()->first, "version");  // In the model's order, not the alphabet's.
  const Tensor x = random_floats({2, 5});
  expect_two_layers(program, x, machine.run({{"x", x}})[0]);
  EXPECT_EQ(outputs["version"].integer_at(0), 1);
  EXPECT_ERROR(machine.run({}, "third"), R"(no function "third"; its functions: "main", "other")");
}

TEST(VirtualMachine, RefusesCodeThatItCannotRun) {
  const std::pair<void (*)(Program&), std::string> cases[] = {
      {[](Program& p) { p.cpu_features = {"sse2", "neon"}; }, "compiled for test, and this CPU lacks"},
      {[](Program& p) { p.machine_code = "text"; }, "not an ELF shared object"},
      {[](Program& p) { p.machine_code.resize(sizeof(Elf64_Ehdr)); }, "cannot load the machine code"},
      {[](Program& p) { p.machine_code[offsetof(Elf64_Ehdr, e_machine)] = 8; },
       "is for an unknown architecture"},
      {[](Program& p) { p.kernels[0].symbol = "absent"; }, "no kernel \"absent\""}};
  for (const auto& entry : cases) {
    Program program = two_layers();
    entry.first(program);
    const Executable executable(program);  // Looking at it is fine.
    EXPECT_ERROR(VirtualMachine{executable}, entry.second);
  }
}

TEST(Executable, CopiesOnlyMisalignedConstants) {
  Program program = two_layers();
  const Tensor block = random_floats({6});
  program.constants[1] = Tensor(DType::F32, {5}, &block.values<float>()[1], nullptr);
  const Executable executable(program);
  EXPECT_EQ(executable.program().constants[0].data(), program.constants[0].data());
  const Tensor x = random_floats({2, 5});
  expect_two_layers(program, x, VirtualMachine(executable).run({{"x", x}})[0]);
}

}  // namespace
}  // namespace ingot::vm
