#pragma once

#include <span>
#include <string>
#include <string_view>

// NVIDIA's prototypes have enums where ours have ints. The calls are the same, but UBSan would object.
#ifdef __clang__
#define INGOT_ANY_PROTOTYPE [[clang::no_sanitize("function")]]
#else
#define INGOT_ANY_PROTOTYPE
#endif

namespace ingot::runtime::cuda {

/// One of NVIDIA's libraries. It is opened on demand, so that neither building nor a run on the CPU needs it,
/// and stays open for good.
class Library {
 public:
  /// Opens the first of `files` that the dynamic loader finds. `advice` says what to do if there is none.
  Library(std::string_view title, std::span<const char* const> files, std::string_view advice);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  virtual ~Library() = default;

  /// Throws an Error if the library lacks it.
  void* find(const char* function) const;
  /// The name and meaning of a status that is not zero.
  virtual std::string describe(int status) const = 0;
  [[noreturn]] void fail(const char* function, int status) const;

 private:
  std::string title_;
  void* handle_ = nullptr;
};

/// A function of a library that returns a status, which no caller can then forget to check.
template <typename... Parameters>
class Entry {
 public:
  Entry(const Library& library, const char* name)
      : library_(library), name_(name), function_(reinterpret_cast<Function>(library.find(name))) {}

  /// Throws an Error unless it succeeds.
  void operator()(Parameters... arguments) const { check(attempt(arguments...)); }

  /// For a caller that expects some failure, and passes any other to `check`.
  [[nodiscard]] INGOT_ANY_PROTOTYPE int attempt(Parameters... arguments) const {
    return function_(arguments...);
  }
  void check(int status) const {
    if (status != 0) library_.fail(name_, status);
  }

  const char* name() const { return name_; }

 private:
  using Function = int (*)(Parameters...);

  const Library& library_;
  const char* name_;
  Function function_;
};

}  // namespace ingot::runtime::cuda
