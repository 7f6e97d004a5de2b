// What each instruction does, and what the verifier and the disassembler make of it.

#include "tests/vm/support.h"
#include "vm/bytecode/disassembler.h"

namespace ingot::vm {
namespace {

using ::testing::ElementsAre;
using Body = std::function<IntegerRegister(FunctionBuilder&)>;

/// Runs code that has the input i16[10, -20, 30, 40], and returns the integer that it works out.
int64_t evaluate(const Body& body) {
  FunctionBuilder builder({{{"x", DType::I16, {4}}}, {{"y", DType::I64, {}}}});
  const IntegerRegister result = body(builder);
  builder.emit(op::WriteInteger{builder.define(op::Output{0}), builder.integer(0), DType::I64, result});
  Program program = program_of(builder);
  program.messages = {"{} is not {}, {sadly} {}"};
  VirtualMachine machine(Executable(program), {.threads = 1});
  return machine.run({{"x", Tensor::from<int16_t>({4}, {10, -20, 30, 40})}})["y"].integer_at(0);
}

int64_t compute(IntegerOp operation, int64_t left, int64_t right) {
  return evaluate([&](FunctionBuilder& b) {
    return b.define(op::Compute{operation, b.integer(left), b.integer(right)});
  });
}

IntegerRegister read(FunctionBuilder& b, BufferRegister buffer, int64_t element) {
  return b.define(op::ReadInteger{buffer, b.integer(element), DType::I16});
}

BufferRegister view_input(FunctionBuilder& b, int64_t offset, int64_t bytes) {
  return b.define(op::View{b.define(op::Input{0}), b.integer(offset), b.integer(bytes)});
}

TEST(Bytecode, IntegerOperations) {
  using enum IntegerOp;
  const std::tuple<IntegerOp, int64_t, int64_t, int64_t> cases[] = {
      {Add, 7, -9, -2},      {Sub, 7, 9, -2},       {Mul, -7, 9, -63},      {FloorDiv, 7, 2, 3},
      {FloorDiv, -7, 2, -4}, {FloorDiv, 7, -2, -4}, {FloorDiv, -7, -2, 3},  {FloorDiv, -8, 2, -4},
      {FloorDiv, 7, 0, 0},   {FloorDiv, 7, -1, -7}, {FloorMod, -7, 3, 2},   {FloorMod, 7, -3, -2},
      {FloorMod, -6, 3, 0},  {FloorMod, 7, 0, 0},   {FloorMod, -7, -3, -1}, {FloorMod, INT64_MIN, -1, 0},
      {Min, -1, 2, -1},      {Max, -1, 2, 2},       {Eq, 2, 2, 1},          {Eq, 2, 3, 0},
      {Lt, -3, 2, 1},        {Lt, 2, 2, 0},         {And, 12, 10, 8},       {Or, 12, 10, 14},
      {Xor, 12, 10, 6}};
  for (const auto& [operation, left, right, result] : cases) {
    EXPECT_EQ(compute(operation, left, right), result) << left << ' ' << name_of(operation) << ' ' << right;
  }
  EXPECT_ERROR(compute(Add, INT64_MAX, 1), "add(9223372036854775807, 1) overflows 64 bits");
  EXPECT_ERROR(compute(Sub, INT64_MIN, 1), "overflows");
  EXPECT_ERROR(compute(Mul, 1LL << 32, 1LL << 31), "overflows");
  EXPECT_ERROR(compute(FloorDiv, INT64_MIN, -1), "overflows");
}

TEST(Bytecode, Select) {
  for (const int64_t condition : {0, -5}) {
    EXPECT_EQ(evaluate([&](FunctionBuilder& b) {
                return b.define(op::Select{b.integer(condition), b.integer(1), b.integer(2)});
              }),
              condition != 0 ? 1 : 2);
  }
}

TEST(Bytecode, LoopSumsTheInput) {
  const auto sum = [](FunctionBuilder& b) {
    const BufferRegister x = b.define(op::MoveBuffer{b.define(op::Input{0})});
    const IntegerRegister count = b.define(op::InputDim{0, 0});
    const IntegerRegister index = b.integer(0);
    const IntegerRegister total = b.define(op::MoveInteger{index});
    const uint32_t top = b.here();
    const uint32_t leave = b.emit(op::JumpIf{b.define(op::Compute{IntegerOp::Eq, index, count})});
    b.emit(op::Compute{IntegerOp::Add, total, b.define(op::ReadInteger{x, index, DType::I16}), total});
    b.emit(op::Compute{IntegerOp::Add, index, b.integer(1), index});
    b.emit(op::Jump{top});
    b.land(leave);
    return total;
  };
  EXPECT_EQ(evaluate(sum), 60);
}

TEST(Bytecode, CopiesBetweenViews) {
  const auto copy = [](FunctionBuilder& b) {
    const BufferRegister block = b.define(op::Reserve{b.new_slot(), b.integer(100)});
    b.emit(
        op::Copy{b.define(op::View{block, b.integer(96), b.integer(4)}), view_input(b, 2, 6), b.integer(4)});
    return read(b, block, 49);
  };
  EXPECT_EQ(evaluate(copy), 30);
}

TEST(Bytecode, ChecksValues) {
  const auto require = [](FunctionBuilder& b) {
    b.emit(op::Require{b.integer(1), 0, {}});
    b.emit(op::Require{b.integer(0), 0, {b.integer(3), b.integer(-4)}});
  };
  const std::pair<std::function<void(FunctionBuilder&)>, std::string> cases[] = {
      {require, "3 is not -4, {sadly} {}"},
      {[](auto& b) { view_input(b, 2, 7); },
       "7 bytes at offset 2 do not lie within a buffer of 8 bytes (function \"main\", instruction 3: view)"},
      {[](auto& b) { view_input(b, -1, 1); }, "offset -1"},
      {[](auto& b) { view_input(b, 1, INT64_MAX); }, "do not lie within"},
      {[](auto& b) { read(b, view_input(b, 0, 4), 2); }, "2 bytes at offset 4"},
      {[](auto& b) { read(b, view_input(b, 0, 4), INT64_MAX); }, "overflows"},
      {[](auto& b) {
         b.emit(
             op::Copy{b.define(op::Reserve{b.new_slot(), b.integer(2)}), view_input(b, 0, 8), b.integer(4)});
       },
       "buffer of 2 bytes"},
      {[](auto& b) { b.define(op::Reserve{b.new_slot(), b.integer(-8)}); }, "a size is negative: -8"},
      {[](auto& b) { b.define(op::Reserve{b.new_slot(), b.integer(INT64_MAX)}); }, "out of memory"},
      {[](auto& b) { b.emit(op::Launch{kFail, b.integer(-1), b.integer(0)}); }, "a size is negative: -1"},
      {[](auto& b) { b.emit(op::Return{}); }, "output \"y\" was never made"}};
  for (const auto& entry : cases) {
    EXPECT_ERROR(evaluate([&](FunctionBuilder& b) { return entry.first(b), b.integer(0); }), entry.second);
  }
}

TEST(Bytecode, SizesAnOutputFromData) {
  FunctionBuilder b({{{"n", DType::I16, {}}}, {{"y", DType::F32, {"n", 2}}}});
  b.define(op::Output{0, {read(b, b.define(op::Input{0}), 0), b.integer(2)}});
  VirtualMachine machine(Executable(program_of(b)), {.threads = 1});
  EXPECT_ERROR(machine.run({{"n", Tensor::from<int16_t>({}, {-3})}}),
               "output \"y\": the tensor type f32[-3, 2] has a negative");
  EXPECT_THAT(machine.run({{"n", Tensor::from<int16_t>({}, {3})}})[0].shape(), ElementsAre(3, 2));
}

TEST(Verifier, RejectsBadInstructions) {
  const IntegerRegister i{0};
  const BufferRegister b{0};
  const std::pair<Instruction, std::string> cases[] = {
      {op::MoveInteger{{99}, i},
       "function \"main\": instruction 10 (move_integer): integer register 99 is out of range"},
      {op::MoveBuffer{b, {99}}, "buffer register 99 is out of range"},
      {op::MoveInteger{{4}, i}, "nothing writes i4"},
      {op::Launch{0, i, i, {b, {4}}}, "nothing writes b4"},
      {op::Compute{static_cast<IntegerOp>(12), i, i, i}, "operation 12"},
      {op::InputDim{1, 0, i}, "input 1"},
      {op::InputDim{0, 2, i}, "axis 2"},
      {op::Input{1, b}, "input 1"},
      {op::Require{i, 0}, "message 0"},
      {op::Constant{3, b}, "constant 3"},
      {op::Reserve{1, i, b}, "slot 1"},
      {op::Output{1, {}, b}, "output 1"},
      {op::Output{0, {i}, b}, "the rank is 1, but the signature says 2"},
      {op::Launch{4, i, i}, "call site 4"},
      {op::ReadInteger{b, i, DType::F32, i}, "f32 is not an integer type"},
      {op::WriteInteger{b, i, static_cast<DType>(99), i}, "no dtype number 99"},
      {op::WriteInteger{b, i, DType::I8, i}, "it writes to b0, which can name an input or a constant"},
      {op::Copy{{1}, b, i}, "it writes to b1"},
      {op::Jump{12}, "target 12"},
      {op::JumpIf{i, 12}, "target 12"}};
  for (const auto& entry : cases) {
    Program program = two_layers();
    Function& function = program.functions[0];
    ++function.integer_registers;
    ++function.buffer_registers;
    function.code.insert(function.code.end() - 1, entry.first);
    EXPECT_ERROR(Executable{program}, entry.second);
  }
}

TEST(Verifier, RejectsBadPrograms) {
  const std::pair<void (*)(Program&), std::string> cases[] = {
      {[](Program& p) { p.functions.clear(); }, "it has no functions"},
      {[](Program& p) { p.functions.push_back(p.functions[0]); }, "the same name"},
      {[](Program& p) { p.functions[0].code.pop_back(); }, "does not end with a return"},
      {[](Program& p) { p.functions[0].slots = 12; }, "more registers or slots than instructions"},
      {[](Program& p) { p.functions[0].signature.outputs[0].shape.resize(33); },
       "\"y\" has more than 32 axes"},
      // Only a second turn of the loop would write to the constant.
      {[](Program& p) {
         std::vector<Instruction>& code = p.functions[0].code;
         code.back() = op::Copy{{3}, {0}, {1}};
         code.insert(code.end(), {op::View{{2}, {1}, {1}, {3}}, op::MoveBuffer{{1}, {2}}, op::Jump{10}});
       },
       "it writes to b3"},
      {[](Program& p) { p.functions[0].signature.inputs.push_back({"x"}); }, "two inputs are named \"x\""},
      {[](Program& p) { p.kernels.pop_back(); }, "call site \"write_version\" uses kernel 3"}};
  for (const auto& entry : cases) {
    Program program = two_layers();
    entry.first(program);
    EXPECT_ERROR(Executable{program}, entry.second);
  }
}

TEST(Disassembler, PrintsNoControlCharacters) {
  Program program = two_layers();
  program.functions[0].name = program.call_sites[kBiasTanh].name = "\x1b[2J";
  EXPECT_EQ(disassemble(program).find('\x1b'), std::string::npos);
}

TEST(Disassembler, NamesWhatIndicesReferTo) {
  EXPECT_EQ(disassemble(two_layers()), R"(function main(x: f32[rows, 5]) -> (y: f32[rows, 5])
    0  i0 = input_dim 0, 0  ; x
    1  i1 = load_integer 5
    2  i2 = load_integer 20
    3  i3 = mul i0, i2
    4  b0 = input 0  ; x
    5  b1 = constant 1  ; f32[5]
    6  b2 = reserve 0, i3
    7  b3 = output 0, [i0, i1]  ; y
    8  launch 0, i0, i2, [b0, b1, b2], [i1]  ; bias_tanh, for /layer/Add
    9  launch 0, i0, i2, [b2, b1, b3], [i1]  ; bias_tanh, for /layer/Add
   10  return
)");
}

}  // namespace
}  // namespace ingot::vm
