#include "shardwave/dataio/arrays/pickle.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_map>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

using Kind = PickleValue::Kind;

constexpr std::size_t kMaxGlobalBytes = 256;

/// The instructions, under the names that Python's pickletools gives them.
enum class Op : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8A,
  kLong4 = 0x8B,
  kShortBinUnicode = 0x8C,
  kBinUnicode8 = 0x8D,
  kBinBytes8 = 0x8E,
  kEmptySet = 0x8F,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

PickleValue integer_of(std::int64_t integer) { return {.kind = Kind::kInteger, .integer = integer}; }

/// From two's complement of any length.
PickleValue long_of(std::string_view bytes) {
  if (bytes.size() > sizeof(std::int64_t)) return {.kind = Kind::kOpaque, .text = bytes};
  std::int64_t integer = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0 ? -1 : 0;
  std::ranges::copy(bytes, reinterpret_cast<char*>(&integer));
  return integer_of(integer);
}

}  // namespace

/// Python's unpickling machine, except that it records imports and calls instead of making them.
class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes, const std::string& file)
      : pickle_(pickle), size_(bytes.size()), file_(file), input_(bytes, file, "its pickle") {}

  void run() {
    for (std::uint64_t count = 0; count < kMaxPickleInstructions; ++count) {
      const Op op = input_.take<Op>();
      if (op == Op::kStop) {
        pickle_.root_ = &top();
        pickle_.size_bytes_ = position();
        return;
      }
      if (std::optional<PickleValue> value = literal(op)) {
        push(std::move(*value));
      } else {
        step(op);
      }
    }
    throw DataError({.file = file_},
                    fmt::format("has a pickle of more than {} instructions", kMaxPickleInstructions),
                    "save tensors rather than long lists of numbers");
  }

 private:
  using Items = std::vector<const PickleValue*>;

  std::size_t position() const { return size_ - input_.rest().size(); }

  [[noreturn]] void fail() const {
    throw DataError(
        {.file = file_},
        fmt::format("has a pickle that is damaged, or older than protocol 2, near byte {}", position()),
        "save it again with torch.save");
  }

  template <class Size>
  PickleValue sized(Kind kind) {
    return {.kind = kind, .text = input_.take_text<Size>()};
  }

  /// The value of an instruction that only pushes one.
  std::optional<PickleValue> literal(Op op) {
    switch (op) {
      case Op::kNone:
        return PickleValue{};
      case Op::kNewTrue:
        return PickleValue{.kind = Kind::kBool, .integer = 1};
      case Op::kNewFalse:
        return PickleValue{.kind = Kind::kBool};
      case Op::kBinInt:
        return integer_of(input_.take<std::int32_t>());
      case Op::kBinInt1:
        return integer_of(input_.take<std::uint8_t>());
      case Op::kBinInt2:
        return integer_of(input_.take<std::uint16_t>());
      case Op::kLong1:
        return long_of(input_.take_text<std::uint8_t>());
      case Op::kLong4:
        return long_of(input_.take_text());
      case Op::kBinFloat:
        return PickleValue{.kind = Kind::kFloat,
                           .real = std::bit_cast<double>(__builtin_bswap64(input_.take<std::uint64_t>()))};
      case Op::kShortBinString:
      case Op::kShortBinUnicode:
        return sized<std::uint8_t>(Kind::kString);
      case Op::kBinString:
      case Op::kBinUnicode:
        return sized<std::uint32_t>(Kind::kString);
      case Op::kBinUnicode8:
        return sized<std::uint64_t>(Kind::kString);
      case Op::kShortBinBytes:
        return sized<std::uint8_t>(Kind::kOpaque);
      case Op::kBinBytes:
        return sized<std::uint32_t>(Kind::kOpaque);
      case Op::kBinBytes8:
      case Op::kByteArray8:
        return sized<std::uint64_t>(Kind::kOpaque);
      case Op::kEmptyTuple:
      case Op::kEmptyList:
      case Op::kEmptySet:
        return PickleValue{.kind = Kind::kSequence};
      case Op::kEmptyDict:
        return PickleValue{.kind = Kind::kDict};
      default:
        return std::nullopt;
    }
  }

  void step(Op op) {
    switch (op) {
      case Op::kProto:
        input_.take(1);
        break;
      case Op::kFrame:
        input_.take(8);
        break;
      case Op::kMark:
        marks_.push_back(stack_.size());
        break;
      case Op::kPop:
      // An object's attributes, such as the _metadata of a state_dict, are of no use here.
      case Op::kBuild:
        pop(1);
        break;
      case Op::kPopMark:
        pop_marked();
        break;
      case Op::kBinPut:
        memo_[input_.take<std::uint8_t>()] = &top();
        break;
      case Op::kLongBinPut:
        memo_[input_.take<std::uint32_t>()] = &top();
        break;
      case Op::kMemoize:
        memo_.emplace(memo_.size(), &top());
        break;
      case Op::kBinGet:
        recall(input_.take<std::uint8_t>());
        break;
      case Op::kLongBinGet:
        recall(input_.take<std::uint32_t>());
        break;
      case Op::kTuple1:
        push({.kind = Kind::kSequence, .items = pop(1)});
        break;
      case Op::kTuple2:
        push({.kind = Kind::kSequence, .items = pop(2)});
        break;
      case Op::kTuple3:
        push({.kind = Kind::kSequence, .items = pop(3)});
        break;
      case Op::kTuple:
      case Op::kFrozenSet:
        push({.kind = Kind::kSequence, .items = pop_marked()});
        break;
      case Op::kAppend:
        extend(Kind::kSequence, pop(1));
        break;
      case Op::kAppends:
      case Op::kAddItems:
        extend(Kind::kSequence, pop_marked());
        break;
      case Op::kSetItem:
        extend(Kind::kDict, pop(2));
        break;
      case Op::kSetItems:
        extend(Kind::kDict, pop_marked());
        break;
      case Op::kGlobal: {
        const std::string_view module = take_line();
        push_global(module, take_line());
        break;
      }
      case Op::kStackGlobal: {
        const Items names = pop(2);
        push_global(names[0]->text, names[1]->text);
        break;
      }
      case Op::kReduce:
      case Op::kNewObj:
      case Op::kNewObjEx: {
        const Items call = pop(op == Op::kNewObjEx ? 3 : 2);
        push({.kind = Kind::kCall, .callee = call[0], .arguments = call[1]});
        break;
      }
      case Op::kBinPersId:
        push({.kind = Kind::kPersistent, .arguments = pop(1)[0]});
        break;
      default:
        fail();
    }
  }

  void push(PickleValue value) { stack_.push_back(&pickle_.values_.emplace_back(std::move(value))); }

  /// The values above the latest mark; those below it are out of reach.
  std::size_t reachable() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  PickleValue& top() const {
    if (reachable() == 0) fail();
    return *stack_.back();
  }

  Items pop(std::size_t count) {
    if (count > reachable()) fail();
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_marked() {
    if (marks_.empty()) fail();
    Items items = pop(reachable());
    marks_.pop_back();
    return items;
  }

  void extend(Kind kind, const Items& items) {
    PickleValue& target = top();
    // Objects that act as lists are kept empty, so that the items of a call are always pairs.
    if (target.kind == Kind::kCall && kind == Kind::kSequence) return;
    if ((target.kind != kind && target.kind != Kind::kCall) || (kind == Kind::kDict && items.size() % 2 != 0))
      fail();
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) fail();
    stack_.push_back(found->second);
  }

  std::string_view take_line() {
    const std::string_view line = input_.take(input_.rest().find('\n'));
    input_.take(1);
    return line;
  }

  void push_global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kMaxGlobalBytes) fail();
    push({.kind = Kind::kGlobal, .text = pickle_.globals_.emplace_back(fmt::format("{}.{}", module, name))});
  }

  Pickle& pickle_;
  std::size_t size_;
  const std::string& file_;
  Unpacker input_;
  std::vector<PickleValue*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, PickleValue*> memo_;
};

Pickle::Pickle(std::string_view bytes, const std::string& file) { Machine(*this, bytes, file).run(); }

}  // namespace shardwave
