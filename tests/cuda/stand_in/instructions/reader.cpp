#include "tests/cuda/stand_in/instructions/reader.h"

#include <algorithm>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/instructions/symbols.h"

namespace ingot::stand_in {

using syntax::Operand;
using Form = Operand::Form;

Reader::Reader(const syntax::Instruction& instruction, Symbols& symbols)
    : instruction_(instruction), symbols_(symbols) {
  std::string_view rest = instruction.opcode;
  name_ = rest.substr(0, rest.find('.'));
  for (rest.remove_prefix(name_.size()); !rest.empty(); rest.remove_prefix(modifiers_.back().size())) {
    rest.remove_prefix(1);
    modifiers_.push_back(rest.substr(0, rest.find('.')));
  }
}

bool Reader::accept(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::string_view Reader::accept_any(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (accept(modifier)) return modifier;
  }
  return {};
}

std::optional<Rounding> Reader::accept_rounding(std::string_view suffix) {
  const std::pair<std::string, Rounding> modes[] = {
      {"rn", Rounding::NearestEven}, {"rz", Rounding::Zero}, {"rm", Rounding::Down}, {"rp", Rounding::Up}};
  for (const auto& [prefix, rounding] : modes) {
    if (accept(prefix + std::string(suffix))) return rounding;
  }
  return std::nullopt;
}

Space Reader::space() {
  if (accept("shared") || accept("shared::cta")) return Space::Shared;
  if (accept("global")) return Space::Global;
  if (accept("const")) return Space::Constant;
  if (accept("local")) return Space::Local;
  return accept("param") ? Space::Parameter : Space::Generic;
}

const Type& Reader::type() {
  const auto found = std::ranges::find_if(modifiers_, find_type);
  if (found == modifiers_.end()) unknown();
  const Type& type = *find_type(*found);
  modifiers_.erase(found);
  return type;
}

bool Reader::has_float_type() const {
  const auto found = std::ranges::find_if(modifiers_, find_type);
  return found != modifiers_.end() && find_type(*found)->is_float();
}

size_t Reader::length(size_t ahead) const {
  if (next_ + ahead >= instruction_.operands.size()) unknown();
  const Operand& operand = instruction_.operands[next_ + ahead];
  return operand.form == Form::List ? operand.items.size() : 1;
}

const Operand& Reader::operand() {
  if (!has_operand()) unknown();
  return instruction_.operands[next_++];
}

const Symbol& Reader::symbol(const Operand& operand) const {
  const Symbol* symbol = symbols_.find(operand.name);
  if (symbol == nullptr) stop(Status::InvalidPtx, "unknown name \"{}\"", operand.name);
  return *symbol;
}

Slot Reader::register_of(const Operand& operand) const {
  if (operand.form != Form::Name || operand.value != 0 || symbol(operand).space != Space::Register) unknown();
  return symbol(operand).value;
}

Slot Reader::constant(uint64_t value) { return symbols_.constant(value); }

Slot Reader::value_of(const Operand& operand, const Type* type) {
  if (operand.is_negated || operand.form == Form::Address || operand.form == Form::List) unknown();
  if (operand.form == Form::Name) {
    const Symbol& named = symbol(operand);
    return named.space == Space::Register ? register_of(operand) : constant(named.value + operand.value);
  }
  if (type == nullptr || !type->is_float()) return constant(operand.value);
  if (operand.form == Form::Integer) unknown();
  const Type& written = *find_type(operand.form == Form::Float32 ? "f32" : "f64");
  return constant(written.bits == type->bits ? operand.value : encode(*type, decode(written, operand.value)));
}

Slot Reader::destination() { return destinations(1)[0]; }
Slot Reader::source(const Type* type) { return value_of(operand(), type); }

std::vector<Operand> Reader::list(size_t count) {
  if (length() != count) unknown();
  const Operand& whole = operand();
  return whole.form == Form::List ? whole.items : std::vector{whole};
}

std::vector<Slot> Reader::destinations(size_t count) {
  std::vector<Slot> slots;
  for (const Operand& item : list(count)) slots.push_back(register_of(item));
  return slots;
}

std::vector<Slot> Reader::sources(size_t count, const Type* type) {
  std::vector<Slot> slots;
  for (const Operand& item : list(count)) slots.push_back(value_of(item, type));
  return slots;
}

std::pair<Slot, uint64_t> Reader::predicate() {
  const Operand& predicate = operand();
  return {predicate.is_negated ? register_of(predicate) : value_of(predicate, nullptr), predicate.is_negated};
}

uint64_t Reader::integer() {
  const Operand& number = operand();
  if (number.form != Form::Integer) unknown();
  return number.value;
}

Address Reader::address(Space space, uint32_t bytes) {
  const Operand& address = operand();
  if (address.form != Form::Address) unknown();
  if (space == Space::Shared || space == Space::Generic)
    symbols_.kernel.shared_cell_bytes = std::min(symbols_.kernel.shared_cell_bytes, bytes);
  if (address.name.empty()) return {space, kZero, address.value, ~uint64_t{0}};
  const Symbol& base = symbol(address);
  if (base.space == Space::Register)
    return {space, static_cast<Slot>(base.value), address.value, ~uint64_t{0} >> (64 - base.bits)};
  const bool is_call_parameter = space == Space::Parameter && base.space == Space::Local;
  if (space != base.space && space != Space::Generic && !is_call_parameter)
    stop(Status::InvalidPtx, "{} is in another state space", address.name);
  return {base.space, kZero, base.value + address.value, ~uint64_t{0}};
}

Address Reader::written_address(Space space, uint32_t bytes) {
  if (space == Space::Global || space == Space::Generic)
    symbols_.kernel.global_cell_bytes = std::min(symbols_.kernel.global_cell_bytes, bytes);
  return address(space, bytes);
}

void Reader::unknown() const {
  stop(Status::InvalidPtx, "unknown instruction \"{}\" with {} operands", instruction_.opcode,
       instruction_.operands.size());
}

void Reader::finish() const {
  if (!modifiers_.empty() || has_operand()) unknown();
}

}  // namespace ingot::stand_in
