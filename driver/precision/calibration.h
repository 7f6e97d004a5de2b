#pragma once

// Learns from samples how best to round each layer's input to bytes.

#include <map>

#include "driver/precision/layers.h"

namespace ingot::driver {

class Calibrator {
 public:
  /// Adds results that describe the operands of each product with weights, outside any branch or loop.
  graph::Function instrument(graph::Function function);
  /// Takes those results of one run.
  void observe(std::span<const Tensor> results);

  /// By the position of a node in the function.
  std::optional<graph::Calibration> calibration(size_t node) const;
  /// The most rows that any sample gave the node, if it was watched.
  std::optional<double> most_rows(size_t node) const;

 private:
  /// By channel.
  struct Channel {
    double sum_of_means = 0;
    double sum_of_mean_squares = 0;
    double least = 0;
    double greatest = 0;
    double weight_mean_square = 0;
  };
  struct Statistics {
    std::vector<Channel> channels;
    double runs = 0;
    double most_rows = 0;
  };

  std::map<size_t, Statistics> by_node_;
};

}  // namespace ingot::driver
