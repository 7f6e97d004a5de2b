#pragma once

// Loops over data of any kind and rank, whose faults are raised only by a run that enters them.

#include <functional>

#include "frontend/datum.h"
#include "frontend/onnx/model.h"

namespace ingot::frontend {

struct Trip {
  std::vector<Datum> carried;
  /// Tensors.
  std::vector<Datum> stacked;
  Expr continues = tir::boolean(true);
};
/// It is called again whenever it turns out to change the shape of a carried value.
using TripBuilder = std::function<Trip(Builder&, const Expr& index, const std::vector<Datum>& carried)>;

/// Like `graph::repeat`. `declared` are the body's outputs that are stacked. Their types serve only if the
/// body has a fault, and so gives none.
std::vector<Datum> iterate(Builder& builder, const Expr& limit, const std::vector<Datum>& initial,
                           std::span<const OnnxParameter> declared, const TripBuilder& body);

}  // namespace ingot::frontend
