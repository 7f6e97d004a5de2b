// Runs a compiled MiniLM on several threads at once, with one copy of its weights. Prints the first token's
// vector for each sentence.
//
//     share_weights minilm.ingot

#include <ingot/vm/virtual_machine.h>

#include <future>
#include <iostream>

using ingot::Tensor;

Tensor embed(const ingot::Executable& executable, const std::vector<int64_t>& tokens) {
  ingot::VirtualMachine machine(executable, {.threads = 1});  // A server would keep it for the next request.
  const std::vector<int64_t> shape{1, std::ssize(tokens)};
  return machine.run({{"input_ids", Tensor::from(shape, tokens)},
                      {"attention_mask", Tensor::from(shape, std::vector<int64_t>(tokens.size(), 1))},
                      {"token_type_ids", Tensor::zeros(ingot::DType::I64, shape)}})["last_hidden_state"];
}

int main(int count, char** arguments) try {
  if (count != 2) {
    std::cerr << "usage: share_weights MODEL.ingot\n";
    return 2;
  }
  const ingot::Executable executable = ingot::load(arguments[1]);
  std::vector<std::future<Tensor>> results;
  for (const std::vector<int64_t>& tokens : {std::vector<int64_t>{101, 7592, 2088, 102}, {101, 7592, 102}})
    results.push_back(std::async(std::launch::async, embed, executable, tokens));

  for (std::future<Tensor>& result : results) {
    const Tensor vectors = result.get();
    for (const float value : vectors.values<const float>().first(vectors.shape()[2]))
      std::cout << value << ' ';
    std::cout << '\n';
  }
  return 0;
} catch (const ingot::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
