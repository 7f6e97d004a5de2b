#include "plan/precision/rounding.h"

#include "graph/ir/rounding.h"

namespace ingot::plan {
namespace {

constexpr int kFractionBits = 23;
constexpr int64_t kInfinityBits = 0x7f80'0000;

Expr f32(double value) { return constant(DType::F32, value); }
Expr as_float(const Expr& bits) { return reinterpret(DType::F32, bits); }

/// The nearest integer to a float below 2^22. Added to this number, it is rounded and lies in the last bits.
Expr nearest(const Expr& value) {
  const Expr anchor = f32(0x1.8p23);
  return reinterpret(DType::I32, value + anchor) - reinterpret(DType::I32, anchor);
}

/// Defines stages that have an element for each line.
class LineStages {
 public:
  LineStages(Draft& draft, const Lines& lines) : draft_(draft), lines_(lines), stages_{lines.values} {}

  /// The indices or extents of the line, among those of the values.
  static Indices line_of(const Lines& lines, const Indices& at) {
    Indices line(at.begin(), at.begin() + static_cast<ptrdiff_t>(lines.rank));
    if (lines.side_by_side) line.push_back(at.back());
    return line;
  }

  StageRef reduce(const std::string& name, Reducer reducer,
                  const std::function<Expr(const Expr& value, const Indices& line)>& term) {
    const Shape& shape = lines_.values.buffer->shape;
    const auto rank = static_cast<ptrdiff_t>(lines_.rank);
    const Shape elements(shape.begin() + rank, shape.end() - (lines_.side_by_side ? 1 : 0));
    return stages_.emplace_back(draft_.summarize(
        name, line_of(lines_, shape), reducer, elements, [&](const Indices& line, const Indices& element) {
          Indices at = line;
          at.insert(at.begin() + rank, element.begin(), element.end());
          return Guarded(term(lines_.values(at), line), is_needed(line));
        }));
  }

  StageRef map(const std::string& name, const Draft::Element& element) {
    const StageRef stage = draft_.store(name, line_of(lines_, lines_.values.buffer->shape), element);
    draft_.definition.latest().condition = is_needed({stage.spatial.begin(), stage.spatial.end()});
    return stages_.emplace_back(stage);
  }

  /// The bits of the largest magnitude. As integers, magnitudes keep their order, and NaN comes after
  /// infinity.
  StageRef peak() {
    return reduce("peak", Reducer::Max, [](const Expr& value, const Indices&) {
      return reinterpret(DType::U32, value) & 0x7fff'ffff;
    });
  }

  Rounding finish(const StageRef& scale, const StageRef& offset,
                  const std::function<Expr(const Expr& value, const Indices& line)>& code) && {
    return {[lines = lines_, code](const Indices& at) { return code(lines.values(at), line_of(lines, at)); },
            scale, offset, std::move(stages_)};
  }

 private:
  Expr is_needed(const Indices& line) const { return lines_.is_needed ? lines_.is_needed(line) : Expr(); }

  Draft& draft_;
  const Lines& lines_;
  std::vector<StageRef> stages_;
};

/// A line of zeros has a step of zero, and any gain will do for it.
Expr gain_for(const Expr& step) { return f32(1) / maximum(step, f32(0x1p-126)); }

}  // namespace

Rounding round_to_shorts(Draft& draft, const Lines& lines) {
  // The root of 2^31 is 46,340.95. Rounding adds at most 12 to a norm, and the error of its sum a few more.
  constexpr double kLargestNorm = 46'300;
  constexpr double kLargestCode = 32'760;
  LineStages stages(draft, lines);
  const StageRef peak = stages.peak();
  // Divided by the power of two of its peak, a line is below 4, and its squares neither overflow nor all
  // vanish.
  const auto exponent = [=](const Indices& line) {
    return minimum(maximum(peak(line) & kInfinityBits, 1 << kFractionBits), 253 << kFractionBits);
  };
  const auto normalized = [=](const Expr& value, const Indices& line) {
    return value * as_float((254 << kFractionBits) - exponent(line));
  };
  const StageRef squares =
      stages.reduce("squares", Reducer::Sum, [&](const Expr& value, const Indices& line) {
        return normalized(value, line) * normalized(value, line);
      });
  const auto step = [&](const Indices& line) {
    return maximum(apply(Op::Sqrt, {squares(line)}) * f32(1 / kLargestNorm),
                   normalized(as_float(peak(line)), line) * f32(1 / kLargestCode));
  };
  const auto is_finite = [&](const Indices& line) { return peak(line) < kInfinityBits; };
  const StageRef gain = stages.map(
      "gain", [&](const Indices& line) { return select(is_finite(line), gain_for(step(line)), f32(0.125)); });
  const StageRef scale = stages.map("scale", [&](const Indices& line) {
    return select(is_finite(line), step(line) * f32(kStepsInScale) * as_float(exponent(line)),
                  as_float(peak(line)));
  });
  return std::move(stages).finish(scale, {}, [=](const Expr& value, const Indices& line) {
    // Only an infinity reaches these bounds.
    return nearest(minimum(maximum(normalized(value, line), f32(-64)), f32(64)) * gain(line));
  });
}

Rounding round_to_bytes(Draft& draft, const Lines& lines, int largest) {
  LineStages stages(draft, lines);
  const StageRef peak = stages.peak();
  const auto step = [&](const Indices& line) { return as_float(peak(line)) * f32(1.0 / largest); };
  const StageRef gain = stages.map("gain", [&](const Indices& line) { return gain_for(step(line)); });
  const StageRef scale = stages.map("scale", step);
  return std::move(stages).finish(
      scale, {}, [=](const Expr& value, const Indices& line) { return nearest(value * gain(line)); });
}

Rounding round_to_range_of_bytes(Draft& draft, const Lines& lines, DType dtype) {
  // One code is to spare, since both ends may round outwards.
  constexpr double kSteps = 254;
  LineStages stages(draft, lines);
  // As signed integers, the bits of floats are in order from zero up, and as unsigned ones from zero down.
  const auto farthest = [&](const std::string& name, DType bits) {
    return stages.reduce(name, Reducer::Max,
                         [&](const Expr& value, const Indices&) { return reinterpret(bits, value); });
  };
  const StageRef top = farthest("top", DType::I32);
  const StageRef bottom = farthest("bottom", DType::U32);
  const auto greatest = [&](const Indices& line) { return as_float(maximum(top(line), 0)); };
  const auto least = [&](const Indices& line) {
    return as_float(maximum(bottom(line), int64_t{0x8000'0000}));
  };
  const auto step = [&](const Indices& line) {
    return greatest(line) * f32(1 / kSteps) - least(line) * f32(1 / kSteps);
  };
  const StageRef gain = stages.map("gain", [&](const Indices& line) { return gain_for(step(line)); });
  const StageRef zero_point = stages.map("zero_point", [&](const Indices& line) {
    return cast(DType::I32, lowest(dtype)) - nearest(least(line) * gain(line));
  });
  const StageRef scale = stages.map("scale", step);
  const StageRef offset = stages.map(
      "offset", [&](const Indices& line) { return -cast(DType::F32, zero_point(line)) * step(line); });
  return std::move(stages).finish(scale, offset, [=](const Expr& value, const Indices& line) {
    return nearest(value * gain(line)) + zero_point(line);
  });
}

Rounding round_to_bfloats(const Lines& lines) {
  const auto code = [values = lines.values](const Indices& at) {
    return cast(DType::I32, reinterpret(DType::U16, graph::round_to(DType::BF16, values(at))));
  };
  return {.code = code, .stages = {lines.values}};
}

}  // namespace ingot::plan
