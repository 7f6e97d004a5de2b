#include "driver/workbench.h"

#include <utility>

#include "codegen/kernel.h"
#include "codegen/target.h"
#include "driver/kernel.h"
#include "graph/ops/call.h"
#include "tir/interpreter/interpreter.h"
#include "tir/interpreter/survey.h"
#include "tir/interpreter/trial.h"
#include "tir/lower/lower.h"
#include "tir/text/printer.h"

namespace ingot::driver {
namespace {

/// The interpreter makes some ten million stores a second.
constexpr double kQuickToInterpret = 1e7;
constexpr double kTooLongToInterpret = 1e9;

bool is_for_gpu(const tir::Function& program) {
  bool found = false;
  tir::visit(program.body, [&](const tir::Stmt& statement) {
    const auto* loop = statement.as<tir::For>();
    found = found || (loop != nullptr && loop->kind == tir::LoopKind::Bound);
  });
  return found;
}

/// A compiled program's outputs start uninitialised. Computing them in temporaries makes the interpreter
/// report an element that is read too early or never written.
tir::Function with_unwritten_outputs(tir::Function program, size_t input_count) {
  for (tir::Buffer& output : std::span(program.parameters).subspan(input_count)) {
    const tir::Buffer result("the output " + output->name, output->dtype, output->shape);
    std::vector<tir::Expr> indices;
    while (indices.size() < output.rank())
      indices.push_back(tir::Var(fmt::format("index {}", indices.size())));
    tir::Stmt copy = tir::Store{result, indices, output(indices)};
    for (size_t i = indices.size(); i-- > 0;)
      copy = tir::For{tir::Var::from(indices[i]), output->shape[i], copy};
    program.body = tir::sequence({program.body, copy});
    program.temporaries.push_back(std::exchange(output, result));
  }
  return program;
}

/// One set of random arguments, and the ways to run a program on them. Each returns the outputs.
class Runner {
 public:
  Runner(const tir::Function& original, const TrialOptions& options)
      : options_(options),
        concrete_(tir::specialize(original, options.sizes)),
        input_count_(original.parameters.size() - graph::count_outputs(original)) {
    if (!concrete_.sizes.empty()) throw Error("the size \"{}\" needs a value", concrete_.sizes[0].name());
    if (input_count_ == original.parameters.size())
      throw Error("\"{}\" writes no parameter, so there is nothing to check", original.name);
    survey = tir::survey(concrete_);
  }

  std::vector<Tensor> interpret_original() {
    return interpret(with_unwritten_outputs(concrete_, input_count_));
  }

  std::vector<Tensor> interpret(const tir::Function& program) {
    if (survey.stores > kTooLongToInterpret) {
      throw Error(
          "\"{}\" must be interpreted, since it {}, but it makes {:.1e} stores: try it at smaller sizes",
          program.name,
          survey.stays_in_bounds ? "is bound to GPU axes" : "is not proven to stay within its buffers",
          survey.stores);
    }
    const std::vector<Tensor> arguments = tir::random_arguments(concrete_, {}, kSeed);
    if (const int code = tir::interpret(tir::specialize(program, sizes_of(program)), arguments); code != 0) {
      throw Error("on random inputs, the checked_index with code {} fails", code);
    }
    return {arguments.begin() + static_cast<ptrdiff_t>(input_count_), arguments.end()};
  }

  std::vector<Tensor> compile_and_run(const tir::Function& program) {
    machine.emplace(compile_programs({program}, options_.compile),
                    vm::VirtualMachineOptions{options_.threads});
    if (inputs.empty()) {
      const std::vector<Tensor> arguments = tir::random_arguments(concrete_, {}, kSeed);
      for (size_t i = 0; i < input_count_; ++i) inputs[program.parameters[i]->name] = arguments[i];
    }
    std::vector<Tensor> outputs;
    for (const auto& [name, tensor] : machine->run(inputs, program.name)) outputs.push_back(tensor);
    return outputs;
  }

  void compare(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) const {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (const auto difference =
              tir::find_difference(actual[i], expected[i], tir::default_tolerance(expected[i].dtype()))) {
        throw Error("\"{}\" is not what the unscheduled program gives: {}",
                    concrete_.parameters[input_count_ + i]->name, *difference);
      }
    }
  }

  tir::Survey survey;
  vm::Inputs inputs;
  /// Holds the program that was compiled last.
  std::optional<VirtualMachine> machine;

 private:
  static constexpr uint64_t kSeed = 1;

  tir::SizeValues sizes_of(const tir::Function& program) const {
    return program.sizes.empty() ? tir::SizeValues() : options_.sizes;
  }

  const TrialOptions& options_;
  /// The original with all its sizes filled in.
  const tir::Function concrete_;
  const size_t input_count_;
};

}  // namespace

std::string Workbench::show(std::string_view stage, const std::string& target) const {
  if (stage == "original") return to_string(original_);
  if (stage == "scheduled") return to_string(schedule_.function());
  if (stage == "trace") return to_string(schedule_.trace());
  std::string passes;
  std::string text;
  const tir::Target processor = codegen::find_target(target);
  tir::Function lowered;
  try {
    lowered =
        tir::lower(schedule_.function(), processor, [&](std::string_view pass, const tir::Function& result) {
          passes += fmt::format("{}, ", pass);
          if (pass == stage) text = to_string(result);
        });
  } catch (const Error&) {
    // The stages before a pass that fails are the ones worth looking at.
    if (text.empty()) throw;
  }
  if (!text.empty()) return text;
  if (stage == "lowered") return to_string(lowered);
  if (stage != "llvm" && stage != "assembly") {
    throw Error(
        "there is no stage \"{}\": the stages are original, scheduled, trace, {}lowered, llvm and assembly",
        stage, passes);
  }
  const codegen::CompiledKernel kernel = codegen::compile_kernel(lowered, processor, true);
  return stage == "llvm" ? kernel.llvm_text : kernel.assembly;
}

Trial Workbench::run(const TrialOptions& options) const {
  Runner runner(original_, options);
  const tir::Function& scheduled = schedule_.function();
  const bool is_long = runner.survey.stores > kQuickToInterpret;
  Trial trial{
      .was_reference_interpreted = !is_long || !runner.survey.stays_in_bounds || is_for_gpu(original_),
      .operations = runner.survey.arithmetic};
  const auto reference = [&] {
    return trial.was_reference_interpreted ? runner.interpret_original() : runner.compile_and_run(original_);
  };
  if (is_for_gpu(scheduled)) {
    const std::vector<Tensor> actual = runner.interpret(tir::lower(scheduled));
    runner.compare(actual, reference());
    return trial;
  }
  // The reference goes first: machine code would not survive an access out of bounds.
  const std::vector<Tensor> expected = reference();
  runner.compare(runner.compile_and_run(scheduled), expected);
  vm::BenchmarkOptions repetition = options.repetition;
  repetition.function = scheduled.name;
  trial.latency = vm::benchmark(*runner.machine, runner.inputs, repetition);
  trial.threads = runner.machine->threads();
  return trial;
}

}  // namespace ingot::driver
