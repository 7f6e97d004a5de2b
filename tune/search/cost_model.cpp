#include "tune/search/cost_model.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace ingot::tune {
namespace {

/// A kernel's features come first, and then whether it is the one that is being tuned.
constexpr size_t kKernelColumns = 12;
/// A turned knob's value, and how far that is from the usual.
constexpr size_t kColumnsOfKnob = 2;

/// These keep a round of training well below the time of a trial.
constexpr size_t kMostOwnRecords = 1000;
constexpr size_t kMostOtherRecords = 400;
constexpr int kTrees = 40;
constexpr std::pair<const char*, const char*> kParameters[] = {{"objective", "reg:squarederror"},
                                                               {"tree_method", "exact"},
                                                               {"max_depth", "5"},
                                                               {"eta", "0.2"},
                                                               {"min_child_weight", "0.5"},
                                                               {"lambda", "1"},
                                                               {"base_score", "1"},
                                                               {"colsample_bynode", "0.7"},
                                                               {"nthread", "1"},
                                                               {"verbosity", "0"},
                                                               {"seed", "0"}};

float log_of(int64_t value) { return std::log2(1 + static_cast<float>(std::max<int64_t>(value, 0))); }

void* open_library(std::string path) {
  if (const char* variable = std::getenv("INGOT_XGBOOST"); path.empty() && variable != nullptr)
    path = variable;
  std::string cause;
  for (const std::string& name :
       path.empty() ? std::vector<std::string>{"libxgboost.so.0", "libxgboost.so"} : std::vector{path}) {
    // It is never closed: OpenMP, which it uses, does not survive that.
    if (void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    cause = dlerror();
  }
  throw Error(
      "tuning needs XGBoost's shared library: {}\n"
      "  install it (libxgboost0 on Debian and Ubuntu), or set INGOT_XGBOOST to the path of libxgboost.so",
      cause);
}

}  // namespace

/// The part of XGBoost's C API that is needed here. Every function returns zero on success.
struct CostModel::Library {
  template <typename Signature>
  Signature* find(const char* name) const {
    void* function = dlsym(library, name);
    if (function == nullptr) throw Error("the library that was to be XGBoost has no function {}", name);
    return reinterpret_cast<Signature*>(function);
  }
  void check(int status) const {
    if (status != 0) throw Error("XGBoost failed: {}", last_error());
  }

  using Free = int(void*);
  using MakeMatrix = int(const float* cells, uint64_t rows, uint64_t columns, float missing, void** matrix,
                         int threads);
  using SetColumn = int(void* matrix, const char* field, const float* values, uint64_t count);
  using MakeBooster = int(void* const* matrices, uint64_t count, void** booster);
  using SetParameter = int(void* booster, const char* name, const char* value);
  using AddTree = int(void* booster, int round, void* matrix);
  using Predict = int(void* booster, void* matrix, int options, unsigned trees, int training, uint64_t* count,
                      const float** values);

  void* library;
  const char* (*last_error)() = find<const char*()>("XGBGetLastError");
  MakeMatrix* make_matrix = find<MakeMatrix>("XGDMatrixCreateFromMat_omp");
  SetColumn* set_column = find<SetColumn>("XGDMatrixSetFloatInfo");
  Free* free_matrix = find<Free>("XGDMatrixFree");
  MakeBooster* make_booster = find<MakeBooster>("XGBoosterCreate");
  SetParameter* set_parameter = find<SetParameter>("XGBoosterSetParam");
  AddTree* add_tree = find<AddTree>("XGBoosterUpdateOneIter");
  Predict* predict = find<Predict>("XGBoosterPredict");
  Free* free_booster = find<Free>("XGBoosterFree");
};

CostModel::CostModel(const std::string& library) : library_(new Library{open_library(library)}) {}
CostModel::~CostModel() = default;

void CostModel::train(std::span<const tir::Record> records, const std::string& kernel,
                      std::span<const tir::Knob> knobs) {
  const auto is_familiar = [&](const auto& setting) {
    return std::ranges::count(knobs, setting.first, &tir::Knob::name) != 0;
  };
  std::vector<const tir::Record*> examples;
  std::vector<float> gains;
  std::vector<float> weights;
  size_t own = 0;
  size_t others = 0;
  kernel_ = kernel;
  columns_.clear();
  for (auto record = records.rbegin(); record != records.rend(); ++record) {
    const bool is_own = record->kernel == kernel;
    if (is_own ? ++own > kMostOwnRecords
               : !std::ranges::all_of(record->knobs, is_familiar) || ++others > kMostOtherRecords)
      continue;
    examples.push_back(&*record);
    gains.push_back(static_cast<float>(std::min(record->gain(), 4.0)));
    // Only the order of the fast candidates matters.
    weights.push_back(std::clamp(gains.back() * gains.back(), 0.2F, 2.0F) * (is_own ? 1 : 0.25F));
    for (const auto& [name, value] : record->knobs)
      columns_.try_emplace(name, kKernelColumns + kColumnsOfKnob * columns_.size());
  }
  booster_.reset();
  if (examples.empty()) return;

  const Handle matrix = to_matrix(examples);
  void* const handle = matrix.get();
  library_->check(library_->set_column(handle, "label", gains.data(), gains.size()));
  library_->check(library_->set_column(handle, "weight", weights.data(), weights.size()));
  void* booster = nullptr;
  library_->check(library_->make_booster(&handle, 1, &booster));
  booster_ = Handle(booster, library_->free_booster);
  for (const auto& [name, value] : kParameters)
    library_->check(library_->set_parameter(booster, name, value));
  for (int round = 0; round < kTrees; ++round) library_->check(library_->add_tree(booster, round, handle));
}

std::vector<float> CostModel::predict(std::span<const tir::Record> candidates) const {
  std::vector<float> gains(candidates.size(), 1);
  if (!booster_ || candidates.empty()) return gains;
  std::vector<const tir::Record*> rows;
  for (const tir::Record& candidate : candidates) rows.push_back(&candidate);
  const Handle matrix = to_matrix(rows);
  uint64_t count = 0;
  const float* values = nullptr;
  library_->check(library_->predict(booster_.get(), matrix.get(), 0, 0, 0, &count, &values));
  std::copy_n(values, std::min<size_t>(count, gains.size()), gains.begin());
  return gains;
}

CostModel::Handle CostModel::to_matrix(const std::vector<const tir::Record*>& records) const {
  const size_t width = kKernelColumns + kColumnsOfKnob * columns_.size();
  std::vector<float> cells(records.size() * width, NAN);
  float* row = cells.data();
  for (const tir::Record* record : records) {
    for (size_t i = 0; i < std::min(record->features.size(), kKernelColumns - 1); ++i)
      row[i] = std::clamp(record->features[i], -1e6F, 1e6F);
    row[kKernelColumns - 1] = record->kernel == kernel_ ? 1 : 0;
    for (const auto& [name, column] : columns_) {
      const auto value = record->knobs.find(name);
      const auto usual = record->usual.find(name);
      const bool is_turned = value != record->knobs.end() && usual != record->usual.end();
      row[column] = is_turned ? log_of(value->second) : NAN;
      row[column + 1] = is_turned ? log_of(value->second) - log_of(usual->second) : 0;
    }
    row += width;
  }
  void* matrix = nullptr;
  library_->check(library_->make_matrix(cells.data(), records.size(), width, NAN, &matrix, 1));
  return {matrix, library_->free_matrix};
}

}  // namespace ingot::tune
