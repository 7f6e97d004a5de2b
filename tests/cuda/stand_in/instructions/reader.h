#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/cuda/stand_in/machine/kernel.h"

namespace ingot::stand_in {

struct Symbol;
class Symbols;

struct Address {
  Space space;
  Slot base;
  uint64_t offset;
  /// The bits that the base register has.
  uint64_t mask;

  uint64_t of(uint64_t base_value) const { return (base_value + offset) & mask; }
};

/// Hands out the modifiers of one instruction by name, and its operands in order. Whatever nobody takes makes
/// the instruction unknown, so that no modifier is ever ignored by accident.
class Reader {
 public:
  Reader(const syntax::Instruction& instruction, Symbols& symbols);

  std::string_view opcode() const { return instruction_.opcode; }
  /// The opcode without its modifiers.
  std::string_view name() const { return name_; }
  bool accept(std::string_view modifier);
  /// The first of them that is there, or an empty string.
  std::string_view accept_any(std::initializer_list<std::string_view> modifiers);
  /// Takes .rn, .rz, .rm or .rp with `suffix` after it.
  std::optional<Rounding> accept_rounding(std::string_view suffix = "");
  /// Generic if none is named.
  Space space();
  /// Takes the first type that is left.
  const Type& type();
  bool has_float_type() const;

  bool has_operand() const { return next_ < instruction_.operands.size(); }
  /// How many registers the operand that is `ahead` places on has in its list, or 1 if it is no list.
  size_t length(size_t ahead = 0) const;
  const syntax::Operand& operand();
  Slot destination();
  /// A constant is converted to `type`, if that is a float.
  Slot source(const Type* type = nullptr);
  std::vector<Slot> destinations(size_t count);
  std::vector<Slot> sources(size_t count, const Type* type = nullptr);
  /// The second is 1 if the predicate is negated.
  std::pair<Slot, uint64_t> predicate();
  uint64_t integer();
  /// The address of an access of `bytes`.
  Address address(Space space, uint32_t bytes);
  Address written_address(Space space, uint32_t bytes);

  Slot constant(uint64_t value);
  const Symbol& symbol(const syntax::Operand& operand) const;
  Slot register_of(const syntax::Operand& operand) const;

  [[noreturn]] void unknown() const;
  /// Throws unless everything was taken.
  void finish() const;

 private:
  Slot value_of(const syntax::Operand& operand, const Type* type);
  std::vector<syntax::Operand> list(size_t count);

  const syntax::Instruction& instruction_;
  Symbols& symbols_;
  std::string_view name_;
  std::vector<std::string_view> modifiers_;
  size_t next_ = 0;
};

// Each decodes one family of instructions, and gives nothing for the opcodes of the others.
std::optional<Instruction> decode_integer(Reader& reader);
std::optional<Instruction> decode_float(Reader& reader);
std::optional<Instruction> decode_data_movement(Reader& reader);
std::optional<Instruction> decode_memory_access(Reader& reader);
std::optional<Instruction> decode_collective(Reader& reader);

}  // namespace ingot::stand_in
