#pragma once

#include "driver/precision/switchboard.h"

namespace ingot::driver {

/// The fastest artifact for one target that keeps `options.max_error` on inputs like `options.samples`.
///
/// It calibrates, times each layer in each precision, and measures what each of those alone does to the
/// outputs. That orders the choices by their price, and a bisection finds how many fit. The artifact must
/// then keep the budget on samples that had no part in any of this.
vm::Executable fit_budget(const CompileOptions& options, const CompileEdited& compile);

}  // namespace ingot::driver
