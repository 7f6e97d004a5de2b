#include "plan/precision/operands.h"

#include <algorithm>

#include "plan/cpu/cpu_rules.h"
#include "plan/layout/words.h"

namespace ingot::plan {
namespace {

Indices first(const Indices& indices, size_t count) {
  return {indices.begin(), indices.begin() + static_cast<ptrdiff_t>(count)};
}
Indices after(const Indices& indices, size_t count) {
  return {indices.begin() + static_cast<ptrdiff_t>(count), indices.end()};
}

/// The element, or zero where the last block reaches past the depth.
Expr within_depth(const Contraction& contraction, const Expr& position, const Expr& element) {
  return if_else(position < contraction.k.back().extent, element, like(element, 0));
}

/// Puts the stages under a loop of the first, in their order.
void follow_first(Planner& planner, const std::vector<StageRef>& stages, const LoopRef& loop) {
  planner.mark_done(planner.block(stages.front()));
  for (const StageRef& stage : std::span(stages).subspan(1)) planner.attach_after(stage, loop);
}

}  // namespace

Shape RoundedDepth::parts() const {
  const Shape outer = first(cells, cells.size() - inner_cells);
  return blocks == 1 ? outer : joined(outer, {blocks});
}

Shape RoundedDepth::within(int64_t elements_in_word) const {
  return joined(after(cells, cells.size() - inner_cells), {simplify(floor_div(block, elements_in_word))});
}

Indices RoundedDepth::unblocked(Indices point) const {
  return blocks == 1 ? point : joined(batch_of(point), {rows_of(point) * block + point.back()});
}

RoundedLeft::RoundedLeft(Draft& draft, const Contraction& contraction, const RoundedDepth& depth, DType dtype,
                         const Rounder& round, const Adjustment& adjust)
    : contraction_(contraction), depth_(depth), dtype_(dtype) {
  // The values are over [row..., block, element]. The rows of an image are its pixels, and then any groups.
  Shape rows = batch_of(contraction.shape(), 1);
  std::function<Expr(const Indices&, const Expr&)> element = [&](const Indices& row, const Expr& position) {
    const Substitution point = contraction.point(joined(row, {0}), {position});
    const Expr value = widen(substitute(contraction.left, point));
    return adjust ? adjust(value, substitute(contraction.left_load().operands().back(), point)) : value;
  };
  if (!depth.cells.empty()) {
    const Bordered image = with_border(draft, contraction).value();
    pixel_ = batch_of(image.indices, 1);
    rows = joined(batch_of(image.shape, 1), batch_of(contraction.shape()));
    element = [&, image](const Indices& row, const Expr& position) {
      const Expr channel =
          contraction.batch.empty() ? position : row.back() * contraction.k.back().extent + position;
      const Expr value = image.element(joined(first(row, pixel_.size()), {channel}));
      return adjust ? adjust(value, channel) : value;
    };
  }
  const Shape shape = joined(rows, after(depth.shape(), depth.cells.size()));
  const bool shares_lines = depth.inner_cells == 1 && depth.cells.size() > 1;
  line_rank_ = shares_lines ? pixel_.size() - 1 : shape.size() - 1;
  row_rank_ = std::min(line_rank_, pixel_.empty() ? rows.size() : pixel_.size());

  Lines lines{.rank = line_rank_};
  if (contraction.guard) {
    lines.is_needed = [&](const Indices& at) {
      return contraction.guard_at(joined(first(at, rows.size()), {0}));
    };
  }
  const auto only_if_needed = [&](const StageRef& stage) {
    if (lines.is_needed)
      draft.definition.latest().condition = lines.is_needed({stage.spatial.begin(), stage.spatial.end()});
    return stage;
  };
  lines.values = only_if_needed(draft.copy("values", shape, [&](const Indices& at) {
    const Expr position = depth.unblocked(after(at, rows.size())).back();
    return within_depth(contraction, position, element(first(at, rows.size()), position));
  }));
  rounding = round(lines);
  const DType stored = bytes_of(dtype) == 1 ? DType::U8 : DType::U16;
  codes_ = only_if_needed(
      draft.store("codes", shape, [&](const Indices& at) { return cast(stored, rounding.code(at)); }));
  rounding.stages.push_back(codes_);
}

Indices RoundedLeft::place(const Indices& at, const Indices& point) const {
  const size_t cells = depth_.cells.size();
  const Indices row =
      cells == 0 ? batch_of(at, 1)
                 : joined(substitute(pixel_, contraction_.point(at, first(point, cells))), batch_of(at));
  return joined(row, after(point, cells));
}

Expr RoundedLeft::word(const Indices& at, const Indices& point) const {
  // LLVM makes one load of these.
  return join_in_word(dtype_, [&](int64_t part) {
    Indices indices = place(at, point);
    indices.back() = indices.back() * elements_in_word(dtype_) + part;
    return codes_(indices);
  });
}

Indices RoundedLeft::line(const Indices& at, const Indices& part) const {
  return first(place(at, joined(part, Indices(depth_.inner_cells + 1, 0))), line_rank_);
}

StageRef RoundedLeft::add_totals(Draft& draft) {
  const Shape& shape = codes_.buffer->shape;
  const StageRef sums =
      draft.reduce("code_sums", first(shape, line_rank_), Reducer::Sum, after(shape, line_rank_),
                   [&](const Indices& line, const Indices& within) {
                     return cast(DType::I32, reinterpret(dtype_, codes_(joined(line, within))));
                   });
  rounding.stages.push_back(sums);
  return rounding.stages.emplace_back(
      draft.store("line_totals", sums.buffer->shape,
                  [&](const Indices& line) { return cast(DType::F32, sums(line)) * rounding.scale(line); }));
}

void RoundedLeft::schedule(Planner& planner, const std::optional<LoopRef>& rows) const {
  const std::vector<StageRef>& stages = rounding.stages;
  if (!planner.has(stages.front())) return;
  Loops tasks;
  int64_t tile_elements = 1;
  if (rows && pixel_.empty()) {
    for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) planner.attach(*stage, *rows);
  } else {
    // The steps of a short row wait for each other, so each step takes several rows.
    constexpr int64_t kElementsInTile = 2048;
    const std::vector<Var>& axes = stages.front().spatial;
    for (size_t i = row_rank_; i < axes.size(); ++i) tile_elements *= ample_estimate(planner.extent(axes[i]));
    const int64_t tile = std::clamp<int64_t>(kElementsInTile / tile_elements, 1, planner.lanes(codes_));
    tile_elements *= tile;
    tasks = planner.loops_of({axes.begin(), axes.begin() + static_cast<ptrdiff_t>(row_rank_) - 1});
    tasks.push_back(planner.cut(axes[row_rank_ - 1], tile));
    follow_first(planner, stages, tasks.back());
  }
  for (const StageRef& stage : stages) {
    const bool is_of_lines = stage.reduced.empty() && stage.spatial.size() == line_rank_;
    vectorize_row(planner, planner.block(stage), is_of_lines ? row_rank_ - 1 : line_rank_);
  }
  parallelize(planner, tasks, static_cast<double>(tile_elements));
}

RoundedRight::RoundedRight(Draft& draft, const Contraction& contraction, const RoundedDepth& depth,
                           int64_t panel, const Rounder& round, const Adjustment& adjust)
    : contraction_(contraction), depth_(depth) {
  values_ = (draft.is_constant(contraction.right) ? pack_weights : pack)(
      draft, "packed", batch_of(contraction.shape()), depth.shape(), contraction.columns(), panel,
      [&](const Indices& batch, const Indices& point, const Expr& column) {
        const Indices k = depth.unblocked(point);
        const Expr value = widen(contraction.right_at(batch, k, column));
        return within_depth(contraction, k.back(), adjust ? adjust(value, channel(batch, point)) : value);
      });
  rounding_ = round(
      {.values = values_.stage, .rank = values_.batch_rank + 1 + depth.parts().size(), .side_by_side = true});
}

Expr RoundedRight::channel(const Indices& batch, const Indices& point) const {
  Indices k = depth_.unblocked(point);
  k.back() = minimum(k.back(), contraction_.k.back().extent - 1);
  return substitute(contraction_.left_load().operands().back(), contraction_.point(joined(batch, {0, 0}), k));
}

Panels RoundedRight::store_words(Draft& draft, DType dtype) {
  const int64_t count = elements_in_word(dtype);
  Shape shape = values_.stage.buffer->shape;
  shape = joined(batch_of(shape), {depth_.within(count).back(), shape.back()});
  return like_values(rounding_.stages.emplace_back(draft.store("words", shape, [&](const Indices& at) {
    return join_in_word(dtype, [&](int64_t part) {
      return rounding_.code(joined(batch_of(at), {rows_of(at) * count + part, at.back()}));
    });
  })));
}

Panels RoundedRight::store_bytes(Draft& draft) {
  return like_values(
      rounding_.stages.emplace_back(draft.store("bytes", values_.stage.buffer->shape, [&](const Indices& at) {
        return cast(DType::I8, rounding_.code(at));
      })));
}

Panels RoundedRight::sum(Draft& draft, const std::string& name, size_t kept_axes, const Term& term) {
  const Shape& shape = values_.stage.buffer->shape;
  const size_t head = values_.batch_rank + 1;
  return like_values(rounding_.stages.emplace_back(draft.summarize(
      name, joined(first(shape, head + kept_axes), {shape.back()}), Reducer::Sum,
      after(depth_.shape(), kept_axes), [&](const Indices& own, const Indices& within) {
        const Indices row = joined(batch_of(own, 1), within);
        const Indices at = joined(row, {own.back()});
        const Expr scale = rounding_.scale(joined(first(row, head + depth_.parts().size()), {own.back()}));
        const Indices point = after(row, head);
        return within_depth(contraction_, depth_.unblocked(point).back(),
                            term(values_.stage(at), cast(DType::F32, rounding_.code(at)) * scale,
                                 channel(first(row, head - 1), point)));
      })));
}

Panels RoundedRight::sum_parts(Draft& draft, const std::string& name, const Term& term) {
  return sum(draft, name, depth_.parts().size(), term);
}

Panels RoundedRight::sum_whole(Draft& draft, const std::string& name, const Term& term) {
  return sum(draft, name, 0, term);
}

void RoundedRight::schedule(Planner& planner) const {
  const std::vector<StageRef>& stages = rounding_.stages;
  if (!planner.has(stages.front())) return;
  const std::vector<Var>& axes = stages.front().spatial;
  const Loops tasks =
      planner.loops_of({axes.begin(), axes.begin() + static_cast<ptrdiff_t>(values_.batch_rank) + 1});
  follow_first(planner, stages, tasks.back());
  for (const StageRef& stage : stages) {
    if (!stage.reduced.empty())
      planner.reorder(planner.loops_of(stage.reduced) + Loops{planner.loop(stage.n())});
    planner.unroll(planner.vectorize_by(planner.loop(stage.n()), planner.lanes(stage)));
  }
  // Whole panels get loops with no guards.
  planner.annotate(planner.loop(stages.front().m()), kPeelAnnotation, "true");
  planner.annotate(planner.loop(stages.front().m()), hint::kUnswitch, "true");
  parallelize(planner, tasks, static_cast<double>(ample_estimate(product(depth_.shape())) * values_.width));
}

}  // namespace ingot::plan
