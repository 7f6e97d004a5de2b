#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "tir/database/record.h"

namespace ingot::tune {

/// Predicts a candidate's gain over the default with XGBoost's boosted trees.
///
/// It sees the kernel's sizes and how each knob is turned, and nothing that takes scheduling or lowering to
/// find out, so it can rank a thousand candidates in the time of one trial. Gains and the names of knobs mean
/// the same for all kernels, so it starts on a new one with what it learnt from the others.
class CostModel {
 public:
  /// Opens XGBoost's shared library: this one, else $INGOT_XGBOOST, else the system's. Throws Error without
  /// it.
  explicit CostModel(const std::string& library = "");
  ~CostModel();

  /// Learns anew, from the records of one kernel and from those of others that turn the same knobs.
  void train(std::span<const tir::Record> records, const std::string& kernel,
             std::span<const tir::Knob> knobs);

  /// Reads only the kernel, features, knobs and usual values. With nothing learnt, all gains are one.
  std::vector<float> predict(std::span<const tir::Record> candidates) const;

 private:
  struct Library;
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  Handle to_matrix(const std::vector<const tir::Record*>& records) const;

  std::unique_ptr<const Library> library_;
  Handle booster_{nullptr, nullptr};
  std::string kernel_;
  /// The first column of each knob.
  std::map<std::string, size_t> columns_;
};

}  // namespace ingot::tune
