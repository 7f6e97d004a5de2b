// Loads an artifact, reports on it as `inspect` does, and runs its bytecode. Its machine code is never
// loaded.
//
// Checksums would stop nearly every input, so the target makes them right. An input is a whole artifact, or
// else a list of sections, in which one can change its size without spoiling the others.

#include <algorithm>
#include <cstring>
#include <deque>

#include "driver/report/fused_graph.h"
#include "driver/report/inspection.h"
#include "driver/report/memory_plan.h"
#include "runtime/core/shape.h"
#include "runtime/cuda/code.h"
#include "runtime/cuda/product.h"
#include "runtime/io/mapped_file.h"
#include "vm/artifact/checksum.h"
#include "vm/artifact/container.h"
#include "vm/artifact/encoding.h"
#include "vm/bytecode/disassembler.h"
#include "vm/machine/interpreter.h"
#include "vm/machine/recording.h"

namespace ingot::vm {
namespace {

Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// Sets the file's size and its checksums, as far as its table of sections makes sense.
std::string repaired(std::string file) {
  constexpr size_t kHeaderBytes = 32;
  constexpr size_t kEntryBytes = 48;
  const auto get = [&](DType dtype, size_t position) -> uint64_t {
    return load_integer(dtype, &file[position]);
  };
  const auto set = [&](size_t position, uint64_t value) {
    std::memcpy(&file[position], &value, sizeof value);
  };
  if (file.size() < kHeaderBytes) return file;
  const size_t table_end = kHeaderBytes + get(DType::U32, 12) * kEntryBytes;
  const size_t directory_end = runtime::round_up(table_end, runtime::kAlignment);
  if (directory_end > file.size()) return file;
  for (size_t entry = kHeaderBytes; entry < table_end; entry += kEntryBytes) {
    const size_t offset = std::min<size_t>(get(DType::U64, entry + 16), file.size());
    set(entry + 40, checksum(bytes_of(std::string_view(file).substr(offset, get(DType::U64, entry + 32)))));
  }
  set(16, file.size());
  set(24, 0);
  set(24, checksum(bytes_of(file).first(directory_end)));
  return file;
}

/// Each section is its name, a newline, its contents and `kEnd`.
std::string assembled(std::string_view text) {
  constexpr std::string_view kEnd = "<end of section>";
  const auto take_until = [&](std::string_view end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + end.size(), text.size()));
    return taken;
  };
  std::vector<SectionSource> sections;
  while (!text.empty()) {
    sections.emplace_back(take_until("\n").substr(0, 16));
    sections.back().add(bytes_of(take_until(kEnd)));
  }
  std::string file;
  write_container([&](Bytes part) { file.append(reinterpret_cast<const char*>(part.data()), part.size()); },
                  sections);
  return file;
}

/// Launches nothing, has little memory, and checks that the bytecode writes only to that.
class HarmlessDevice final : public runtime::Device {
 public:
  Location location() const override { return Location::host(); }

  /// No block is freed before the device, since the verifier does not promise that a slot's old one is
  /// unused.
  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    if (bytes > bytes_left_) throw Error("out of memory");
    bytes_left_ -= bytes;
    return {blocks_.emplace_back(std::max(bytes, runtime::kAlignment)).data(), [](std::byte*) {}};
  }

  void copy(void* destination, const void* source, size_t bytes, runtime::CopyDirection direction) override {
    const auto holds_destination = [&](const std::vector<std::byte>& block) {
      return reinterpret_cast<uintptr_t>(destination) - reinterpret_cast<uintptr_t>(block.data()) <
             block.size();
    };
    INGOT_ASSERT(
        direction == runtime::CopyDirection::ToHost || std::ranges::any_of(blocks_, holds_destination),
        "verified bytecode writes to memory that is not the VM's");
    std::memmove(destination, source, bytes);
  }

  int32_t launch(const runtime::KernelCall&) override { return 0; }
  void synchronize() override {}
  void record_time() override {}
  std::vector<double> take_times() override { return {}; }
  int threads() const override { return 1; }

 private:
  size_t bytes_left_ = 1 << 20;
  std::deque<std::vector<std::byte>> blocks_;
};

/// Sends each jump backwards through a check that fails once there have been many.
void limit_loops(Function& function, uint32_t message) {
  std::vector<Instruction>& code = function.code;
  const IntegerRegister limit{function.integer_registers++};
  const IntegerRegister count{function.integer_registers++};
  std::vector<Instruction> checks;
  const auto redirect = [&](uint32_t& target, size_t position) {
    if (target > position) return;
    const op::Jump onwards{std::exchange(target, code.size() + checks.size())};
    checks.insert(checks.end(),
                  {op::LoadInteger{50, limit}, op::Draw{count},
                   op::Compute{IntegerOp::Lt, count, limit, count}, op::Require{count, message}, onwards});
  };
  for (size_t position = 0; position < code.size(); ++position) {
    if (auto* jump = std::get_if<op::Jump>(&code[position])) redirect(jump->target, position);
    if (auto* jump = std::get_if<op::JumpIf>(&code[position])) redirect(jump->target, position);
  }
  code.insert(code.end(), checks.begin(), checks.end());
  code.insert(code.end(), 2, op::Return{});  // Each new register needs an instruction.
}

/// A string is an address, with which the VM trusts bytecode as it trusts kernels. So it must follow none.
void forget_strings(Function& function) {
  const auto forget = [](auto& tensor) {
    if (tensor.dtype == DType::String) tensor.dtype = DType::I64;
  };
  std::ranges::for_each(function.signature.outputs, forget);
  for (Instruction& instruction : function.code) {
    if (auto* observe = std::get_if<op::Observe>(&instruction)) forget(*observe);
    if (auto* call = std::get_if<op::CallHost>(&instruction)) std::ranges::for_each(call->inputs, forget);
  }
}

/// The program with our own library for its code, and no endless loop.
Executable tamed(Program program) {
  static const runtime::MappedFile library(STAND_IN_KERNELS);
  program.machine_code = library.text();
  for (Kernel& kernel : program.kernels) kernel.symbol = "fail";
  program.unseeded_draws.clear();  // The checks count their turns by draws.
  program.messages.emplace_back("too many turns");
  for (Function& function : program.functions) limit_loops(function, program.messages.size() - 1);
  std::ranges::for_each(program.functions, forget_strings);
  return Executable(std::move(program));
}

std::vector<Tensor> small_inputs(const Signature& signature, int64_t size) {
  std::vector<Tensor> inputs;
  for (const Parameter& parameter : signature.inputs) {
    std::vector<int64_t> shape;
    for (const Dimension& dimension : parameter.shape)
      shape.push_back(std::holds_alternative<int64_t>(dimension) ? std::get<int64_t>(dimension) : size);
    if (runtime::byte_size(parameter.dtype, shape) > 1 << 16) throw Error("an input is too large");
    const Tensor& input = inputs.emplace_back(Tensor::zeros(parameter.dtype, shape));
    if (input.size() > 0 && !is_float(input.dtype())) store_integer(input.dtype(), input.data(), size);
  }
  return inputs;
}

void run(const Executable& executable) {
  std::optional<Interpreter> made;
  try {
    made.emplace(executable, std::make_unique<HarmlessDevice>(), VirtualMachineOptions());
  } catch (const Error&) {
    if (executable.program().host_functions.empty()) throw;
    return;  // One is missing, or refuses its attributes.
  }
  Interpreter& interpreter = *made;
  for (const Function& function : executable.program().functions) {
    for (const int64_t size : {0, 4}) {
      Recording recording(executable.program());
      interpreter.set_observer(&recording);
      try {
        interpreter.run(function, small_inputs(function.signature, size));
        recording.totals();
      } catch (const Error&) {
        // The next run must work all the same.
      }
    }
  }
}

void read_as_gpu_code(const Program& program) {
  for (const Kernel& kernel : program.kernels) runtime::cuda::parse_product(kernel.symbol);
  try {
    runtime::cuda::Code code;
    decode(bytes_of(program.machine_code), code);
    INGOT_ASSERT(encode(code) == program.machine_code, "the GPU code changed in a round trip");
  } catch (const Error&) {
    // It may be for a CPU.
  }
}

void fuzz(std::string_view input) {
  const std::string file = is_artifact(bytes_of(input)) ? repaired(std::string(input)) : assembled(input);
  std::optional<Executable> executable;
  try {
    executable = load_from_memory(bytes_of(file));
  } catch (const Error&) {
    return;
  }
  // What has loaded can be shown and saved, with no error.
  const Program& program = executable->program();
  driver::describe(*executable);
  driver::to_json(*executable);
  driver::node_table(program, 80);
  driver::memory_plan(program, 80);
  driver::fused_graph(program);
  disassemble(program);
  const std::string saved = executable->to_bytes();
  INGOT_ASSERT(load_from_memory(bytes_of(saved)).to_bytes() == saved, "the artifact changed in a round trip");

  read_as_gpu_code(program);
  run(tamed(program));
}

}  // namespace
}  // namespace ingot::vm

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::vm::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
