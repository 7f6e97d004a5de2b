#include "runtime/host/function.h"
#include "tests/vm/allocations.h"
#include "tests/vm/support.h"
#include "vm/bytecode/disassembler.h"
#include "vm/c_api.h"

namespace ingot::vm {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// y = function(x), for a vector of strings and a vector of `dtype`.
Program calling(const HostFunctionUse& use, DType dtype) {
  FunctionBuilder builder({{{"x", DType::String, {"n"}}}, {{"y", dtype, {"m"}}}});
  const op::HostInput input{
      DType::String, {builder.define(op::InputDim{0, 0})}, builder.define(op::Input{0})};
  const op::HostOutput found{dtype, builder.new_slot(), {builder.new_integer()}, builder.new_buffer()};
  builder.emit(op::CallHost{0, {input}, {found}});
  const IntegerRegister bytes =
      builder.define(op::Compute{IntegerOp::Mul, found.shape[0], builder.integer(8)});
  builder.emit(op::Copy{builder.define(op::Output{0, found.shape}), found.buffer, bytes});
  return {.call_sites = {{.name = use.name, .scheduler = Scheduler::Host}},
          .functions = {builder.finish()},
          .host_functions = {use}};
}

Program finding() {
  return calling({"ingot.find", {{{"keys", std::vector<std::string>{"a", "b"}}}}}, DType::I64);
}

op::CallHost& call_in(Program& program) { return std::get<op::CallHost>(program.functions[0].code[2]); }

TEST(HostCalls, ARepeatedRunAllocatesNothing) {
  const std::string bytes = Executable(finding()).to_bytes();
  VirtualMachine machine(load_from_memory(std::as_bytes(std::span(bytes))), {.threads = 1});
  const Tensor inputs[] = {Tensor::from_strings({3}, {"b", "c", "a"})};
  machine.run_positional(inputs);
  const int64_t before = allocation_count();
  const std::span<const Tensor> outputs = machine.run_positional(inputs);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_THAT(outputs[0].values<const int64_t>(), ElementsAre(1, -1, 0));
}

TEST(HostCalls, TheListingShowsTheTensors) {
  EXPECT_THAT(disassemble(finding()),
              HasSubstr("(b1: i64[i1] in slot 0) = call_host 0, (b0: string[i0])  ; ingot.find"));
}

TEST(HostCalls, TheVerifierRefusesWhatIsOutOfRange) {
  const std::pair<void (*)(Program&), const char*> faults[] = {
      {[](Program& program) { program.host_functions.clear(); }, "uses host function 0, and there are 0"},
      {[](Program& program) { call_in(program).call_site = 1; }, "call site 1 is out of range"},
      {[](Program& program) { call_in(program).outputs[0].slot = 1; }, "slot 1 is out of range"},
      {[](Program& program) { call_in(program).outputs[0].shape[0] = {9}; }, "register 9 is out of range"},
      {[](Program& program) { call_in(program).inputs[0].dtype = DType{99}; }, "no dtype number 99"},
      {[](Program& program) { call_in(program).outputs.resize(2, call_in(program).outputs[0]); },
       "two outputs lie in slot 0"},
      {[](Program& program) { program.functions[0].code[3] = op::Launch{}; }, "that of a host function"},
  };
  for (const auto& [spoil, cause] : faults) {
    Program program = finding();
    spoil(program);
    EXPECT_THAT([&] { Executable{program}; }, ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

TEST(HostCalls, AMissingFunctionStopsTheMachineFromBeingMade) {
  EXPECT_THAT([] { VirtualMachine(Executable(calling({"ingot.later"}, DType::I64))); },
              ThrowsMessage<Error>(HasSubstr(R"("ingot.later" is missing: use a later Ingot)")));
}

TEST(HostCalls, StringsCrossTheCInterface) {
  register_host_function("test.Append", [](std::span<const Tensor> inputs, const HostAttributes& attributes) {
    const std::string first(inputs[0].string_at(0));
    return std::vector{Tensor::from_strings({2}, {first + attributes.get<std::string>("end"), ""})};
  });
  const std::string bytes =
      Executable(calling({"test.Append", {{{"end", std::string("\0!", 2)}}}}, DType::String)).to_bytes();
  ingot_executable* executable = nullptr;
  ingot_vm* vm = nullptr;
  ASSERT_EQ(ingot_load_from_memory(bytes.data(), bytes.size(), INGOT_COPY, &executable), INGOT_OK);
  ASSERT_EQ(ingot_vm_create(executable, 1, &vm), INGOT_OK) << ingot_last_error();
  ingot_signature signature;
  ASSERT_EQ(ingot_get_signature(executable, nullptr, &signature), INGOT_OK);
  EXPECT_EQ(signature.inputs[0].dtype.code, kDLOpaqueHandle);

  const char* texts[] = {"né", "x"};
  int64_t count = 2;
  const DLTensor input{
      .data = texts, .device = {kDLCPU, 0}, .ndim = 1, .dtype = {kDLOpaqueHandle, 64, 1}, .shape = &count};
  DLTensor output;
  ASSERT_EQ(ingot_run(vm, nullptr, &input, 1, &output, 1), INGOT_OK) << ingot_last_error();
  const auto* results = static_cast<const char* const*>(output.data);
  EXPECT_STREQ(results[0], "né");
  EXPECT_EQ(ingot_string_length(results[0]), 5);
  EXPECT_STREQ(results[1], "");

  for (const auto& [text, cause] : {std::pair("\xff", "inputs[0]: string 1 is not valid UTF-8"),
                                    {nullptr, "inputs[0]: string 1 is a null pointer"}}) {
    texts[1] = text;
    EXPECT_EQ(ingot_run(vm, nullptr, &input, 1, &output, 1), INGOT_ERROR);
    EXPECT_THAT(ingot_last_error(), HasSubstr(cause));
  }
  ingot_vm_free(vm);
  ingot_executable_free(executable);
}

}  // namespace
}  // namespace ingot::vm
