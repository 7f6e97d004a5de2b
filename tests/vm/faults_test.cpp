// Runs that are cancelled, find no memory, or stray from their buffers.

#include <atomic>
#include <thread>

#include "runtime/core/storage.h"
#include "runtime/platform/memory.h"
#include "tests/vm/allocations.h"
#include "tests/vm/support.h"
#include "vm/machine/observer.h"

namespace ingot::vm {
namespace {

using namespace ::testing;

void expect_right_run(VirtualMachine& machine) {
  const Tensor x = random_floats({30, 5});
  expect_two_layers(machine.executable().program(), x, machine.run({{"x", x}})[0]);
}

/// `two_layers`, with a function "other" too.
Executable with_other_function(const Signature& signature,
                               const std::function<void(FunctionBuilder&)>& body) {
  FunctionBuilder builder(signature, "other");
  body(builder);
  Program program = two_layers();
  program.functions.push_back(builder.finish());
  return Executable(program);
}

/// Relaxed, so that it orders nothing that the machine should order itself.
struct StartSignal final : Observer {
  void on_value(uint32_t, const Tensor&, std::span<const int64_t>) override {
    has_started.store(true, std::memory_order_relaxed);
  }
  void wait() const {
    while (!has_started.load(std::memory_order_relaxed)) std::this_thread::yield();
  }

  std::atomic<bool> has_started = false;
};

TEST(Cancel, StopsEveryKindOfEndlessLoopWheneverItComes) {
  const std::function<void(FunctionBuilder&, BufferRegister)> loops[] = {
      [](auto& b, auto) { b.emit(op::Jump{b.here()}); },
      [](auto& b, auto) { b.emit(op::JumpIf{b.integer(1), b.here()}); },
      [](auto& b, auto empty) {
        b.emit(op::Jump{b.emit(op::Launch{kUseLimits, b.integer(6), b.integer(0), {empty}})});
      }};
  for (const auto& loop : loops) {
    const auto body = [&](FunctionBuilder& b) {
      const BufferRegister empty = b.define(op::Reserve{b.new_slot(), b.integer(0)});
      b.emit(op::Observe{0, empty, DType::U8, b.integer(0)});
      loop(b, empty);
    };
    VirtualMachine machine(with_other_function({}, body), {.threads = 3});
    for (int round = 0; round < 10; ++round) {
      StartSignal start;
      machine.set_observer(&start);
      std::jthread canceller([&] {
        if (round % 2 == 0) start.wait();
        machine.cancel();
      });
      EXPECT_THROW(machine.run({}, "other"), Cancelled);
      canceller.join();
      machine.set_observer(nullptr);
      machine.resume();
      expect_right_run(machine);
    }
  }
}

TEST(Cancel, LastsUntilResumeAndSparesALastKernel) {
  struct : Observer {
    void on_launch(uint32_t, const runtime::KernelCall&) override {
      if (--launches_left == 0) machine.cancel();
    }
    VirtualMachine machine{Executable(two_layers())};
    int launches_left = 1;
  } watched;
  watched.machine.set_observer(&watched);
  for (int run = 0; run < 2; ++run) EXPECT_THROW(expect_right_run(watched.machine), Cancelled);
  EXPECT_EQ(watched.launches_left, 0);

  watched.machine.resume();
  watched.launches_left = 2;
  expect_right_run(watched.machine);
  EXPECT_THROW(expect_right_run(watched.machine), Cancelled);
}

TEST(Cancel, LeavesOtherMachinesOfTheExecutableAlone) {
  const Executable executable(two_layers());
  VirtualMachine pestered(executable, {.threads = 2});
  std::jthread neighbour([&] {
    VirtualMachine machine(executable, {.threads = 2});
    for (int round = 0; round < 50; ++round) {
      pestered.cancel();
      expect_right_run(machine);
    }
  });
  for (int round = 0; round < 50; ++round) {
    try {
      expect_right_run(pestered);
    } catch (const Cancelled&) {
      pestered.resume();
    }
  }
}

/// Whether the action ran out of memory, and said so.
bool runs_short(Shortage& shortage, const std::function<void()>& action) {
  try {
    shortage.during(action);
    return false;
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("out of memory"));
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  }
}

TEST(OutOfMemory, SpoilsNeitherTheNextRunNorItsTimings) {
  const Executable executable(two_layers());
  const Inputs inputs{{"x", random_floats({3, 5})}};
  for_each_shortage([&](Shortage& shortage) {
    VirtualMachine machine(executable, {.threads = 2});
    machine.set_timing(true);
    EXPECT_EQ(runs_short(shortage, [&] { machine.run(inputs); }), shortage.has_struck());
    expect_right_run(machine);
    EXPECT_EQ(machine.timings().size(), 2);
  });
}

TEST(OutOfMemory, IsReportedForAMappedBlockToo) {
  const int64_t requests = for_each_shortage([](Shortage& shortage) {
    const bool failed = runs_short(shortage, [] { runtime::allocate_host(runtime::kHugePageBytes); });
    EXPECT_EQ(failed, shortage.has_struck());
  });
  EXPECT_EQ(requests, 3);  // Address space, its owner, and access to it.
}

TEST(OutOfMemory, IsNotForWantOfRoomToSpare) {
  const std::unique_ptr<runtime::Device> device = runtime::make_cpu_device(1);
  runtime::Storage storage;
  storage.reserve(*device, 1000);
  Shortage(0, false).during([&] { storage.reserve(*device, 1001); });
  EXPECT_EQ(storage.capacity(), 1001);
}

TEST(OutOfMemory, AbsurdSizesAreRefusedAndTheirMemoryIsGivenBack) {
  using Use = std::function<void(FunctionBuilder&, IntegerRegister)>;
  const Use reserve = [](auto& b, auto size) { b.define(op::Reserve{b.new_slot(), size}); };
  const Use scratch = [](auto& b, auto size) { b.emit(op::Launch{kFail, b.integer(9), size}); };
  const Use output = [](auto& b, auto size) { b.define(op::Output{0, {size}}); };
  const std::tuple<Use, int64_t, std::string> cases[] = {
      {reserve, int64_t{1} << 60, "out of memory: cannot allocate 1152921504606846976 bytes"},
      {reserve, INT64_MAX, "out of memory"},
      {scratch, int64_t{1} << 60, "out of memory"},
      {scratch, INT64_MAX, "out of memory"},
      {output, int64_t{1} << 58, "output \"y\": out of memory"},
      {output, int64_t{1} << 61, "a tensor of type f32[2305843009213693952] is too large"}};
  for (const auto& entry : cases) {
    const auto body = [&](FunctionBuilder& b) {
      reserve(b, b.integer(1000));
      std::get<Use>(entry)(b, b.define(op::ReadInteger{b.define(op::Input{0}), b.integer(0), DType::I64}));
    };
    VirtualMachine machine(with_other_function({{{"size", DType::I64, {}}}, {{"y", DType::F32, {""}}}}, body),
                           {.threads = 2});
    const Inputs inputs{{"size", Tensor::from<int64_t>({}, {std::get<int64_t>(entry)})}};
    EXPECT_ERROR(machine.run(inputs, "other"), std::get<std::string>(entry));
    EXPECT_EQ(machine.working_bytes(), 0);
    expect_right_run(machine);
  }
}

class GuardPages : public Test {
 protected:
  enum Buffer : int8_t { kScratch = -1, kInput, kWeight, kPartOfArena, kOutput, kEmpty, kOutputAgain };

  GuardPages() { setenv(kVariable, "1", 1); }
  ~GuardPages() override { setenv(kVariable, was_on_.c_str(), 1); }

  /// Its kernel reads or inverts one byte of a buffer. The output starts as a copy of the input.
  static VirtualMachine toucher() {
    FunctionBuilder b({{{"x", DType::U8, {5}}, {"touch", DType::I64, {3}}}, {{"y", DType::U8, {5}}}});
    const BufferRegister x = b.define(op::Input{0});
    const BufferRegister y = b.define(op::Output{0, {b.integer(5)}});
    const BufferRegister arena = b.define(op::Reserve{b.new_slot(), b.integer(256)});
    const auto part = [&](int64_t bytes) {
      return b.define(op::View{arena, b.integer(64), b.integer(bytes)});
    };
    b.emit(op::Copy{y, x, b.integer(5)});
    op::Launch launch{
        0, b.integer(4), b.integer(128), {x, b.define(op::Constant{0}), part(20), y, part(0), y}};
    for (const int64_t i : {0, 1, 2})
      launch.scalars.push_back(b.define(op::ReadInteger{b.define(op::Input{1}), b.integer(i), DType::I64}));
    b.emit(launch);
    Program program = program_of(b);
    program.kernels[0].symbol = program.call_sites[0].name = "touch";
    program.constants = {Tensor::zeros(DType::U8, {7})};
    return VirtualMachine(Executable(program), {.threads = 2});
  }

  std::vector<uint8_t> touch(Buffer buffer, int64_t offset, bool writes) {
    const Tensor y =
        machine_.value().run({{"x", Tensor::from<uint8_t>({5}, {1, 2, 3, 4, 5})},
                              {"touch", Tensor::from<int64_t>({3}, {buffer, offset, writes})}})[0];
    return {y.values<uint8_t>().begin(), y.values<uint8_t>().end()};
  }

  void SetUp() override { machine_ = toucher(); }

 private:
  static constexpr const char* kVariable = "INGOT_GUARD_PAGES";
  const std::string was_on_ = getenv(kVariable) != nullptr ? getenv(kVariable) : "";
  std::optional<VirtualMachine> machine_;
};

TEST_F(GuardPages, CatchOneByteTooFarOnEitherSideOfEveryKindOfBuffer) {
  const std::tuple<Buffer, int64_t, std::string> buffers[] = {
      {kInput, 5, "buffer 0"},     {kWeight, 7, "buffer 1"}, {kPartOfArena, 20, "buffer 2"},
      {kOutput, 5, "buffer [35]"}, {kEmpty, 64, "buffer 4"}, {kScratch, 128, "scratch"}};
  for (const auto& [buffer, bytes, name] : buffers) {
    for (const int64_t offset : {int64_t{-1}, bytes, bytes + 100'000}) {
      for (const bool writes : {false, true}) {
        const std::string cause = fmt::format(
            "kernel \"touch\" touched byte {} of its {}, which has {} bytes", offset, name, bytes);
        EXPECT_THAT([&] { touch(buffer, offset, writes); },
                    ThrowsMessage<InternalError>(ContainsRegex(cause)));
      }
    }
    for (const int64_t offset : {int64_t{0}, bytes - 1})
      EXPECT_THAT(touch(buffer, offset, false), ElementsAre(1, 2, 3, 4, 5));
  }
}

TEST_F(GuardPages, LetAKernelWriteOnlyWhereItMay) {
  for (const Buffer buffer : {kInput, kWeight, kEmpty})
    EXPECT_THAT([&] { touch(buffer, 0, true); }, ThrowsMessage<InternalError>(HasSubstr("only for reading")));
  for (const Buffer buffer : {kOutput, kOutputAgain})
    EXPECT_THAT(touch(buffer, 4, true), ElementsAre(1, 2, 3, 4, 250));
}

}  // namespace
}  // namespace ingot::vm
