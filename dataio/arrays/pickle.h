#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace shardwave {

/// One object of a pickle. What Python would import or call is only written down.
struct PickleValue {
  enum class Kind : std::uint8_t {
    kNone,
    kBool,  ///< `integer` is 0 or 1.
    kInteger,
    kFloat,
    kString,
    kOpaque,    ///< Bytes, or an integer beyond 64 bits.
    kSequence,  ///< A tuple, list or set of `items`.
    kDict,      ///< `items` are keys and values in turn.
    kGlobal,    ///< `text` is "module.name".
    kCall,      ///< Of `callee` with `arguments`. `items` are what was then set in the result, as in a dict.
    kPersistent,  ///< A reference, `arguments`, to something outside the pickle.
  };

  Kind kind = Kind::kNone;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;
  const PickleValue* callee = nullptr;
  const PickleValue* arguments = nullptr;
  std::vector<const PickleValue*> items;
};

/// The objects that a pickle of protocol 2 to 5 describes. They may be shared, and may contain themselves.
class Pickle {
 public:
  /// Parses the pickle at the start of `bytes`, which outlive this object. Throws DataError, naming `file`.
  Pickle(std::string_view bytes, const std::string& file);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  const PickleValue& root() const { return *root_; }
  /// All of them, whether or not the root leads to them.
  const std::deque<PickleValue>& values() const { return values_; }
  /// Every "module.name" that loading it in Python would import.
  const std::deque<std::string>& globals() const { return globals_; }
  std::size_t size_bytes() const { return size_bytes_; }

 private:
  class Machine;

  std::deque<PickleValue> values_;
  std::deque<std::string> globals_;
  const PickleValue* root_ = nullptr;
  std::size_t size_bytes_ = 0;
};

}  // namespace shardwave
