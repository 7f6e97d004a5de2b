// Prints the median and the least milliseconds that Eigen takes, on one core, to multiply two float32
// matrices of 1024 x 1024. The benchmark builds it for each instruction set that it compares.

#include <eigen3/Eigen/Core>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

int main() {
  constexpr int kSide = 1024;
  constexpr size_t kRuns = 41;
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(kSide, kSide);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Random(kSide, kSide);
  Eigen::MatrixXf c(kSide, kSide);
  std::vector<double> times;
  while (times.size() < kRuns) {
    const auto start = std::chrono::steady_clock::now();
    c.noalias() = a * b;
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%.4f %.4f\n", times[kRuns / 2], times[0]);
  return c.allFinite() ? 0 : 1;
}
