#pragma once

#include "tune/search/task.h"

namespace ingot::tune {

struct ModelCheck {
  /// One for each winner. None if the model could not be run.
  std::vector<tir::Record> records;
  /// Of the whole model, with those that still win.
  double gain = 1;
  /// Why the model could not be run.
  std::string failure;
};

/// Compiles the subject with the winners, and runs it in turn with the untuned one in a worker process for
/// about `seconds`, timing each kernel where it stands. That shows what a kernel alone cannot, such as which
/// core's cache holds its input. The winners fail if the model gives other results or, at the stage Model, is
/// slower as a whole.
ModelCheck check_in_model(const Subject& subject, CompileOptions options, const Workload& workload,
                          const std::map<std::string, tir::Record>& winners, tir::Record::Stage stage,
                          double seconds);

}  // namespace ingot::tune
