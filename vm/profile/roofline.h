#pragma once

#include <vector>

namespace ingot::vm {

/// The most that this machine's CPUs can do, on a number of threads.
struct Roofline {
  struct Bandwidth {
    double bytes = 0;
    double gb_per_second = 0;
  };

  /// That of the largest block measured which is no larger than `bytes`, so it errs on the fast side.
  double gb_per_second(double bytes) const;

  /// For f32 multiply-adds in the widest vectors.
  double gflops = 0;
  /// How fast blocks of memory are read again and again, from the smallest to the largest.
  std::vector<Bandwidth> bandwidths;
};

/// Takes about a tenth of a second. The blocks go up to `largest_bytes`, or to well past any cache.
Roofline measure_roofline(int threads, double largest_bytes);

}  // namespace ingot::vm
