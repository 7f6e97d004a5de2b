// Loads, stores, atomic operations and asynchronous copies: sections 9.7.9 and 9.7.13 of the PTX ISA.

#include <algorithm>
#include <cstring>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/instructions/lanewise.h"
#include "tests/cuda/stand_in/machine/shared_memory.h"

namespace ingot::stand_in {
namespace {

constexpr uint32_t kWidestAccess = 16;

/// Here every access is at once visible to all, so caches, scopes and orderings change nothing.
void skip_hints(Reader& reader) {
  while (!reader
              .accept_any({"nc",   "ca",      "cg",      "cs",       "lu",       "cv",
                           "wb",   "wt",      "L2::64B", "L2::128B", "L2::256B", "volatile",
                           "weak", "relaxed", "acquire", "release",  "acq_rel",  "sc",
                           "cta",  "gl",      "gpu",     "sys"})
              .empty()) {
  }
}

/// What ld and st have in common.
struct Transfer {
  Address address;
  std::vector<Slot> registers;
  Extend extend;

  template <typename Element>
  void load(Warp& warp, Mask lanes) const {
    for_lanes(lanes, [&](int lane) {
      warp.lane = lane;
      const std::byte* data =
          warp.read(address.space, address.of(warp[address.base][lane]), registers.size() * sizeof(Element));
      for (const Slot slot : registers) {
        Element element;
        std::memcpy(&element, data, sizeof element);
        warp[slot][lane] = extend(element);
        data += sizeof element;
      }
    });
  }

  template <typename Element>
  void store(Warp& warp, Mask lanes) const {
    for_lanes(lanes, [&](int lane) {
      warp.lane = lane;
      Element elements[kWidestAccess / sizeof(Element)];
      for (size_t i = 0; i < registers.size(); ++i) elements[i] = warp[registers[i]][lane];
      warp.write(address.space, address.of(warp[address.base][lane]), registers.size() * sizeof(Element),
                 reinterpret_cast<const std::byte*>(elements));
    });
  }

  template <typename Element>
  static auto method(bool is_store) {
    return is_store ? &Transfer::store<Element> : &Transfer::load<Element>;
  }
};

Instruction transfer(Reader& reader, bool is_store) {
  const Space space = reader.space();
  const Type& type = reader.type();
  const int count = reader.accept("v4") ? 4 : reader.accept("v2") ? 2 : 1;
  const uint32_t bytes = count * type.bytes();
  if (bytes == 0 || bytes > kWidestAccess || type.count != 1) reader.unknown();
  Transfer transfer{.extend = Extend(type)};
  if (!is_store) transfer.registers = reader.destinations(count);
  transfer.address = is_store ? reader.written_address(space, bytes) : reader.address(space, bytes);
  if (is_store) transfer.registers = reader.sources(count, &type);
  const auto method = type.bits == 8    ? Transfer::method<uint8_t>(is_store)
                      : type.bits == 16 ? Transfer::method<uint16_t>(is_store)
                      : type.bits == 32 ? Transfer::method<uint32_t>(is_store)
                                        : Transfer::method<uint64_t>(is_store);
  return {[=](Warp& warp, Mask lanes) { (transfer.*method)(warp, lanes); }};
}

Word add_floats(const Type& type, Word a, Word b, bool flushes) {
  Word sums = 0;
  for (int shift = 0; shift < type.bits * type.count; shift += type.bits) {
    const auto flush = [&](Word bits) { return flushes ? flush_to_zero(type, bits) : bits; };
    sums |= flush(encode(type, decode(type, flush(a >> shift)) + decode(type, flush(b >> shift)))) << shift;
  }
  return sums;
}

Word combine(std::string_view operation, const Type& type, Word old, Word b, Word c) {
  const Extend extend(type);
  if (operation == "add") return old + b;
  if (operation == "and") return old & b;
  if (operation == "or") return old | b;
  if (operation == "xor") return old ^ b;
  if (operation == "min") return extend.rank(b) < extend.rank(old) ? b : old;
  if (operation == "max") return extend.rank(b) > extend.rank(old) ? b : old;
  if (operation == "inc") return old >= extend(b) ? 0 : old + 1;
  if (operation == "dec") return old == 0 || old > extend(b) ? b : old - 1;
  if (operation == "cas") return old == extend(b) ? c : old;
  return b;
}

Instruction atomic(Reader& reader) {
  const std::string_view operation =
      reader.accept_any({"add", "and", "or", "xor", "min", "max", "inc", "dec", "cas", "exch"});
  const Space space = reader.space();
  const Type* type = &reader.type();
  if (operation.empty() || type->bits < 16 || (type->is_float() && operation != "add")) reader.unknown();
  // In global memory, a sum of f32 flushes subnormal numbers.
  const bool flushes = !reader.accept("noftz") && type->name == "f32" && space != Space::Shared;
  const Slot result = reader.name() == "atom" ? reader.destination() : kDiscard;
  const Address address = reader.written_address(space, type->bytes());
  const Slot b = reader.source(type);
  const Slot c = operation == "cas" ? reader.source(type) : kZero;
  return {[=](Warp& warp, Mask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.lane = lane;
      std::byte* data = warp.update(address.space, address.of(warp[address.base][lane]), type->bytes());
      Word old = 0;
      std::memcpy(&old, data, type->bytes());
      const Word value = type->is_float() ? add_floats(*type, old, warp[b][lane], flushes)
                                          : combine(operation, *type, old, warp[b][lane], warp[c][lane]);
      std::memcpy(data, &value, type->bytes());
      warp[result][lane] = old;
    });
  }};
}

/// What the source lacks of the copy's size is filled with zeros.
Instruction start_copy(Reader& reader) {
  if (reader.space() != Space::Shared || reader.space() != Space::Global) reader.unknown();
  Reader ahead = reader;  // The size comes after the addresses.
  ahead.operand();
  ahead.operand();
  const uint64_t bytes = ahead.integer();
  if (bytes != 4 && bytes != 8 && bytes != 16) reader.unknown();
  const Address to = reader.address(Space::Shared, bytes);
  const Address from = reader.address(Space::Global, bytes);
  const Slot whole = reader.source();
  const Slot source_bytes = reader.has_operand() ? reader.source() : whole;
  return {[=](Warp& warp, Mask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.lane = lane;
      const uint32_t present = warp[source_bytes][lane];
      if (present > bytes) stop(Status::IllegalInstruction, "a copy of {} bytes reads {}", bytes, present);
      const uint64_t source = from.of(warp[from.base][lane]);
      const uint64_t destination = to.of(warp[to.base][lane]);
      check_alignment(source, bytes);
      check_alignment(destination, bytes);
      std::byte data[kWidestAccess] = {};
      if (present > 0) std::memcpy(data, warp.read_global(source, present), present);
      warp.shared.start_copy(warp.thread(), destination, bytes, data);
      warp.copies.push_back({lane, destination, static_cast<uint32_t>(bytes), 0});
    });
  }};
}

Instruction asynchronous_copy(Reader& reader) {
  if (!reader.accept("async")) reader.unknown();
  const std::string_view step = reader.accept_any({"commit_group", "wait_group", "wait_all"});
  if (step.empty()) return start_copy(reader);
  const bool commits = step != "wait_group";
  const uint64_t groups_left = step == "commit_group" ? ~uint64_t{0}
                               : step == "wait_all"   ? 0
                                                      : reader.integer();
  return {[=](Warp& warp, Mask lanes) {
    const auto is_active = [&](const Warp::Copy& copy) { return (lanes >> copy.lane & 1) != 0; };
    for (Warp::Copy& copy : warp.copies) copy.age += commits && is_active(copy);
    std::erase_if(warp.copies, [&](const Warp::Copy& copy) {
      const bool is_done = is_active(copy) && copy.age > groups_left;
      if (is_done) warp.shared.finish_copy(copy.address, copy.bytes);
      return is_done;
    });
  }};
}

void trap(Warp& warp, Mask lanes) {
  warp.lane = std::countr_zero(lanes);
  stop(Status::LaunchFailed, "the kernel trapped");
}

}  // namespace

std::optional<Instruction> decode_memory_access(Reader& reader) {
  const std::string_view name = reader.name();
  const auto hinted = [&]() -> Reader& {
    skip_hints(reader);
    return reader;
  };
  if (name == "ld" || name == "ldu" || name == "st") return transfer(hinted(), name == "st");
  if (name == "atom" || name == "red") return atomic(hinted());
  if (name == "cp") return asynchronous_copy(hinted());
  if (name == "trap") return Instruction{trap};
  if (name != "membar" && name != "fence") return std::nullopt;
  skip_hints(reader);
  return Instruction{[](Warp&, Mask) {}};
}

}  // namespace ingot::stand_in
