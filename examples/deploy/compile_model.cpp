// Compiles an ONNX model from C++, saves it, and times it on made-up inputs.
//
//     compile_model minilm.onnx minilm.ingot

#include <ingot/driver/compile.h>
#include <ingot/vm/benchmark.h>
#include <ingot/vm/sample_inputs.h>

#include <iostream>

int main(int count, char** arguments) try {
  if (count != 3) {
    std::cerr << "usage: compile_model MODEL.onnx MODEL.ingot\n";
    return 2;
  }
  const ingot::Executable executable = ingot::compile(arguments[1], {.target = "native"});
  executable.save(arguments[2]);

  ingot::VirtualMachine machine(executable);
  const ingot::vm::Inputs inputs = ingot::vm::make_sample_inputs(executable.signature(), {}).inputs;
  std::cout << ingot::vm::benchmark(machine, inputs, {.runs = 10}).median_ms << " ms\n";
  return 0;
} catch (const ingot::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
