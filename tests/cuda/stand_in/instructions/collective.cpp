// What the threads of a warp or a block do together: sections 9.7.13 and 9.7.14 of the PTX ISA.

#include <cstring>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/instructions/lanewise.h"
#include "tests/cuda/stand_in/machine/shared_memory.h"

namespace ingot::stand_in {
namespace {

/// An instruction whose last operand names the lanes that take part.
Instruction among_members(Slot members, Action action) {
  return {.action = std::move(action), .flow = Flow::Collective, .members = members};
}

/// An instruction for which all 32 lanes must be there.
Instruction for_whole_warp(Reader& reader, std::function<void(Warp&)> action) {
  if (!reader.accept("sync") || !reader.accept("aligned")) reader.unknown();
  return among_members(reader.constant(kAllLanes), [action = std::move(action)](Warp& warp, Mask lanes) {
    if (lanes != kAllLanes)
      stop(Status::IllegalInstruction, "lanes {:#010x} of the warp have exited", ~lanes);
    action(warp);
  });
}

Instruction barrier(Reader& reader) {
  if (!reader.accept("sync")) reader.unknown();
  if (reader.accept("warp")) {
    // A barrier of only some lanes orders nothing here, which errs on the side of reporting a race.
    const Slot members = reader.source();
    return among_members(members, [=](Warp& warp, Mask) {
      if ((warp.live & ~warp[members][warp.lane]) == 0) warp.shared.warp_barrier(warp.index);
    });
  }
  reader.accept("cta");
  reader.accept("aligned");
  reader.integer();
  return {.flow = Flow::Barrier, .members = reader.constant(kAllLanes)};
}

/// The lane that a shuffle reads, if that is within the segment. `bounds` packs the segment mask and a limit.
std::optional<int> shuffle_source(char mode, int lane, int operand, Word bounds) {
  const int segment = bounds >> 8 & 31;
  const int first = lane & segment;
  const int limit = first | (bounds & 31 & ~segment);
  if (mode == 'u') return lane - operand >= limit ? std::optional(lane - operand) : std::nullopt;
  const int source = mode == 'd'   ? lane + operand
                     : mode == 'b' ? lane ^ operand
                                   : first | (operand & ~segment);
  return source <= limit ? std::optional(source) : std::nullopt;
}

Instruction shuffle(Reader& reader) {
  const std::string_view mode = reader.accept_any({"up", "down", "bfly", "idx"});
  if (mode.empty() || !reader.accept("sync") || !reader.accept("b32")) reader.unknown();
  std::vector<Slot> results = reader.destinations(reader.length() == 2 ? 2 : 1);
  results.resize(2, kDiscard);
  const Slot value = reader.source();
  const Slot operand = reader.source();
  const Slot bounds = reader.source();
  const Slot members = reader.source();
  return among_members(members, [=](Warp& warp, Mask lanes) {
    const Register before = warp[value];
    for_lanes(lanes, [&](int lane) {
      const std::optional<int> source =
          shuffle_source(mode[0], lane, warp[operand][lane] & 31, warp[bounds][lane]);
      const bool is_defined = ((lanes & warp[members][lane]) >> source.value_or(lane) & 1) != 0;
      warp[results[0]][lane] = is_defined ? before[source.value_or(lane)] : kPoison;
      warp[results[1]][lane] = source.has_value();
    });
  });
}

Instruction vote(Reader& reader) {
  const std::string_view mode = reader.accept_any({"all", "any", "uni", "ballot"});
  if (mode.empty() || !reader.accept("sync") || !reader.accept(mode == "ballot" ? "b32" : "pred"))
    reader.unknown();
  const Slot result = reader.destination();
  const std::pair<Slot, Word> predicate = reader.predicate();
  const Slot members = reader.source();
  return among_members(members, [=](Warp& warp, Mask lanes) {
    const Mask holds = warp.where(predicate.first) ^ -predicate.second;
    for_lanes(lanes, [&](int lane) {
      const Mask voters = lanes & warp[members][lane];
      const Mask ballot = holds & voters;
      const bool is_all = ballot == voters;
      warp[result][lane] = mode == "ballot" ? ballot
                           : mode == "all"  ? is_all
                           : mode == "any"  ? ballot != 0
                                            : is_all || ballot == 0;
    });
  });
}

// The fragments of mma.m16n8kK. A lane is one of the four of a group, and each of its registers holds
// `packed` neighbours along the depth. The rows of A and C that a group holds are its own number and 8 more.
constexpr int kRows = 16;
constexpr int kColumns = 8;
constexpr int kDeepest = 32;

struct MatrixProduct {
  int depth;
  const Type* result_type;
  const Type* left_type;
  const Type* right_type;
  const Type* sum_type;
  std::vector<Slot> results;
  std::vector<Slot> left;
  std::vector<Slot> right;
  std::vector<Slot> sums;

  static double element(Warp& warp, int lane, const Type& type, const std::vector<Slot>& fragment,
                        int index) {
    const int packed = 32 / type.bits;
    const Word bits = warp[fragment[index / packed]][lane] >> index % packed * type.bits;
    return type.is_float() ? decode(type, bits)
                           : static_cast<double>(static_cast<int64_t>(Extend(type)(bits)));
  }

  /// The order and the rounding of a tensor core's sums are unspecified. These round once.
  void operator()(Warp& warp) const {
    double a[kRows][kDeepest];
    double b[kColumns][kDeepest];
    const int packed = 32 / left_type->bits;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const auto depth_of = [&](int half, int i) { return (4 * half + lane % 4) * packed + i % packed; };
      for (int i = 0; i < kRows * depth / kWarpSize; ++i)
        a[lane / 4 + i / packed % 2 * 8][depth_of(i / packed / 2, i)] =
            element(warp, lane, *left_type, left, i);
      for (int i = 0; i < kColumns * depth / kWarpSize; ++i)
        b[lane / 4][depth_of(i / packed, i)] = element(warp, lane, *right_type, right, i);
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      Word words[4] = {};
      for (int i = 0; i < 4; ++i) {
        double sum = element(warp, lane, *sum_type, sums, i);
        for (int k = 0; k < depth; ++k) sum += a[lane / 4 + i / 2 * 8][k] * b[lane % 4 * 2 + i % 2][k];
        const Word bits = result_type->is_float() ? encode(*result_type, sum) : static_cast<int64_t>(sum);
        words[i * result_type->bits / 32] |= bits << i * result_type->bits % 32;
      }
      for (size_t i = 0; i < results.size(); ++i) warp[results[i]][lane] = words[i];
    }
  }
};

Instruction matrix_product(Reader& reader) {
  const std::string_view shape = reader.accept_any({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  if (shape.empty() || reader.opcode().find(".row.col.") == std::string_view::npos) reader.unknown();
  reader.accept("row");
  reader.accept("col");
  MatrixProduct product{std::atoi(&shape[6]), &reader.type(), &reader.type(), &reader.type(), &reader.type()};
  const int depth_bits = product.depth * product.left_type->bits;
  if ((depth_bits != 128 && depth_bits != 256) || product.left_type->bits != product.right_type->bits ||
      product.left_type->bits > 32 || product.result_type->bits > 32 || product.sum_type->bits > 32) {
    reader.unknown();
  }
  product.results = reader.destinations(product.result_type->bits / 8);
  product.left = reader.sources(depth_bits / 64);
  product.right = reader.sources(depth_bits / 128);
  product.sums = reader.sources(product.sum_type->bits / 8, product.sum_type);
  return for_whole_warp(reader, product);
}

/// Each eight lanes give the addresses of the rows of one 8x8 matrix, and each four lanes receive a row.
Instruction load_matrices(Reader& reader) {
  const std::string_view number = reader.accept_any({"x1", "x2", "x4"});
  const bool transposes = reader.accept("trans");
  const Space space = reader.space();
  if (number.empty() || !reader.accept("m8n8") || !reader.accept("b16")) reader.unknown();
  const std::vector<Slot> results = reader.destinations(number[1] - '0');
  const Address address = reader.address(space, 16);
  return for_whole_warp(reader, [=](Warp& warp) {
    uint16_t matrices[4][8][8];
    for (int lane = 0; lane < 8 * results.size(); ++lane) {
      warp.lane = lane;
      std::memcpy(matrices[lane / 8][lane % 8],
                  warp.read(address.space, address.of(warp[address.base][lane]), 16), 16);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const auto at = [&](int row, int column) -> Word {
        return transposes ? matrices[i][column][row] : matrices[i][row][column];
      };
      for (int lane = 0; lane < kWarpSize; ++lane)
        warp[results[i]][lane] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  });
}

}  // namespace

std::optional<Instruction> decode_collective(Reader& reader) {
  const std::string_view name = reader.name();
  if (name == "bar" || name == "barrier") return barrier(reader);
  if (name == "shfl") return shuffle(reader);
  if (name == "vote") return vote(reader);
  if (name == "mma") return matrix_product(reader);
  if (name == "ldmatrix") return load_matrices(reader);
  return std::nullopt;
}

}  // namespace ingot::stand_in
