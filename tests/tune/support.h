#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string>

namespace ingot::test {

/// A file that lasts as long as this does.
struct ScratchFile {
  explicit ScratchFile(const std::string& text = "") {
    static int count = 0;
    path = fmt::format("{}tuning-{}-{}.jsonl", testing::TempDir(), getpid(), count++);
    std::ofstream(path, std::ios::binary) << text;
  }
  ScratchFile(const ScratchFile&) = delete;
  ~ScratchFile() { std::remove(path.c_str()); }

  std::string path;
};

/// The text of a tensor program that sets `Y` to an expression of `X[i]`.
inline std::string copy_program(const std::string& name, int extent, const std::string& value = "X[i]") {
  return fmt::format("func {0}(X: f32[{1}], Y: f32[{1}]) {{ block Y(i in {1}) {{ Y[i] = {2} }} }}", name,
                     extent, value);
}

}  // namespace ingot::test
