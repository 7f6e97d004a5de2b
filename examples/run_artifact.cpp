// Runs a compiled model with nothing but libingot_runtime, and prints each output on a line.
//
//     run_artifact model.ingot first_input.npy second_input.npy

#include <iostream>

#include "runtime/npy.h"
#include "vm/virtual_machine.h"

int main(int argument_count, char** arguments) try {
  if (argument_count < 2) {
    std::cerr << "usage: run_artifact MODEL.ingot [INPUT.npy]...\n";
    return 2;
  }
  const ingot::Executable executable = ingot::load(arguments[1]);
  ingot::VirtualMachine machine(executable);

  std::vector<ingot::Tensor> inputs;
  for (int index = 2; index < argument_count; ++index)
    inputs.push_back(ingot::runtime::read_npy(arguments[index]));

  for (const ingot::Tensor& output : machine.run_positional(inputs)) {
    std::cout << output.type_name() << ":";
    for (int64_t position = 0; position < output.size(); ++position)
      std::cout << ' ' << output.number_at(position);
    std::cout << '\n';
  }
  return 0;
} catch (const ingot::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
