// Stands in for libFuzzer's main: runs a fuzz target once on each file that is named.

#include <cstdint>
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argument_count, char** arguments) {
  for (const char* path : std::span(arguments + 1, argument_count - 1)) {
    std::ifstream file(path, std::ios::binary);
    if (!file) {
      std::cerr << "error: cannot read " << path << '\n';
      return 1;
    }
    const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    std::cerr << "Running: " << path << '\n';
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return 0;
}
