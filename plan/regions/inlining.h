#pragma once

#include "plan/vocabulary.h"

namespace ingot::plan {

/// Writes maps out in the stages that read them, unless that would repeat real work or slow a product's inner
/// loop. The last stage stays.
std::vector<Stage> inline_maps(std::vector<Stage> stages);

}  // namespace ingot::plan
