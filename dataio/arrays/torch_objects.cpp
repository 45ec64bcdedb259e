#include "shardwave/dataio/arrays/torch_objects.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

using Kind = PickleValue::Kind;

/// The globals that name storages, in the order of DType. The newer types have only "torch.<name>".
constexpr auto kStorageGlobals = std::to_array<std::string_view>(
    {"torch.BoolStorage", "torch.CharStorage", "torch.ByteStorage", "torch.ShortStorage", "torch.uint16",
     "torch.IntStorage", "torch.uint32", "torch.LongStorage", "torch.uint64", "torch.HalfStorage",
     "torch.BFloat16Storage", "torch.FloatStorage", "torch.DoubleStorage", "torch.ComplexFloatStorage",
     "torch.ComplexDoubleStorage"});

constexpr std::string_view kRebuild = "torch._utils._rebuild_";
constexpr std::string_view kUntypedStorage = "torch.storage.UntypedStorage";

/// Data that checkpoints keep beside their tensors, under the module names of Python 2 and 3.
constexpr auto kPlainData = std::to_array<std::string_view>(
    {"collections.OrderedDict", "collections.defaultdict", "collections.Counter", "argparse.Namespace",
     "_codecs.encode", "numpy.dtype", "numpy.ndarray", "numpy.core.multiarray.scalar",
     "numpy._core.multiarray.scalar", "numpy.core.multiarray._reconstruct",
     "numpy._core.multiarray._reconstruct", "torch.Size", "torch.Tensor", "torch.device",
     "torch.nn.parameter.Parameter", "torch.serialization._get_layout", "torch.torch_version.TorchVersion",
     "torch._tensor._rebuild_from_type_v2", kUntypedStorage});
constexpr auto kPlainBuiltins = std::to_array<std::string_view>(
    {"set", "frozenset", "dict", "list", "int", "long", "float", "complex", "bytes", "bytearray"});
/// How the names of element types and quantisation schemes start.
constexpr auto kTorchConstants = std::to_array<std::string_view>(
    {"torch.bool", "torch.int", "torch.uint", "torch.float", "torch.bfloat", "torch.complex", "torch.per_"});

bool is_expected(std::string_view global) {
  const std::string_view module = global.substr(0, global.rfind('.'));
  const std::string_view name = global.substr(module.size() + 1);
  if (module == "builtins" || module == "__builtin__") return std::ranges::count(kPlainBuiltins, name) > 0;
  if (module == "torch" && name.ends_with("Storage")) return true;
  return global.starts_with(kRebuild) || std::ranges::count(kPlainData, global) > 0 ||
         std::ranges::any_of(kTorchConstants,
                             [&](std::string_view start) { return global.starts_with(start); });
}

std::optional<DType> dtype_named(std::string_view global) {
  for (std::size_t i = 0; i < kStorageGlobals.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (global == kStorageGlobals[i] || (global.starts_with("torch.") && global.substr(6) == name_of(dtype)))
      return dtype;
  }
  return global == kUntypedStorage ? std::optional(DType::kUInt8) : std::nullopt;
}

/// The fields of a reference to a storage: "storage", its type, its key, its device and its length.
const std::vector<const PickleValue*>* storage_fields(const PickleValue& value) {
  const bool is_storage = value.kind == Kind::kPersistent && value.arguments->items.size() >= 5 &&
                          value.arguments->items[0]->text == "storage";
  return is_storage ? &value.arguments->items : nullptr;
}

/// Walks from the root to every tensor and plain value.
class Lister {
 public:
  Lister(const StorageExtents& storages, const std::string& file) : storages_(storages), file_(file) {}

  ArrayListing list(const PickleValue& root) && {
    visit(root, "", 0);
    return std::move(listing_);
  }

 private:
  [[noreturn]] void fail() const {
    throw DataError({.file = file_}, "has a damaged description of a tensor",
                    "save it again with torch.save");
  }

  [[noreturn]] void refuse(std::string_view what, const char* remedy) const {
    throw DataError({.file = file_}, fmt::format("is {}, which is not supported", what), remedy);
  }

  /// Shared objects are visited once for each way to them, so a small pickle can hold very many.
  void spend(std::uint64_t bytes, int depth) {
    constexpr std::uint64_t kMaxListingBytes = 256U << 20U;
    spent_ += bytes;
    if (depth > kMaxNesting || spent_ > kMaxListingBytes) {
      throw DataError({.file = file_},
                      fmt::format("holds too many values, or nests them more than {} deep", kMaxNesting),
                      "save a flat dict of tensors");
    }
  }

  void visit(const PickleValue& value, const std::string& name, int depth) {
    spend(128 + name.size() + value.text.size(), depth);
    switch (value.kind) {
      case Kind::kBool:
        listing_.scalars[name] = value.integer != 0;
        break;
      case Kind::kInteger:
        listing_.scalars[name] = value.integer;
        break;
      case Kind::kFloat:
        listing_.scalars[name] = value.real;
        break;
      case Kind::kString:
        listing_.scalars[name] = std::string(value.text);
        break;
      case Kind::kSequence:
        for (std::size_t i = 0; i < value.items.size(); ++i)
          visit(*value.items[i], joined(name, std::to_string(i)), depth + 1);
        break;
      case Kind::kCall:
        visit_call(value.callee->text, *value.arguments, name, depth + 1);
        [[fallthrough]];
      case Kind::kDict:
        for (std::size_t i = 0; i < value.items.size(); i += 2)
          visit(*value.items[i + 1], joined(name, key_text(*value.items[i], i / 2)), depth + 1);
        break;
      default:
        break;
    }
  }

  static std::string joined(const std::string& name, const std::string& key) {
    return name.empty() ? key : fmt::format("{}.{}", name, key);
  }

  /// A key that is neither a string nor an integer goes by its position.
  static std::string key_text(const PickleValue& key, std::size_t position) {
    if (key.kind == Kind::kString) return std::string(key.text);
    return key.kind == Kind::kInteger ? std::to_string(key.integer) : fmt::format("[{}]", position);
  }

  void visit_call(std::string_view callee, const PickleValue& arguments, const std::string& name, int depth) {
    spend(128, depth);
    if (callee == "torch._tensor._rebuild_from_type_v2") {
      visit_call(item(arguments, 0).text, item(arguments, 2), name, depth + 1);
    } else if (callee.starts_with("torch._utils._rebuild_parameter") ||
               callee == "torch._utils._rebuild_device_tensor_from_cpu_tensor") {
      visit(item(arguments, 0), name, depth);
    } else if (callee == "collections.OrderedDict" && !arguments.items.empty()) {
      // Python 2 passes the items as a list of pairs.
      std::size_t position = 0;
      for (const PickleValue* pair : item(arguments, 0).items)
        visit(item(*pair, 1), joined(name, key_text(item(*pair, 0), position++)), depth);
    } else if (callee.starts_with(kRebuild) || callee.ends_with("multiarray._reconstruct")) {
      spend(1024, depth);
      try {
        listing_.arrays.push_back(tensor(callee, arguments));
      } catch (const DataError& fault) {
        listing_.arrays.push_back({.fault = fault});
      }
      listing_.arrays.back().name = name;
    }
  }

  const PickleValue& item(const PickleValue& sequence, std::size_t position) const {
    if (sequence.kind != Kind::kSequence || position >= sequence.items.size()) fail();
    return *sequence.items[position];
  }

  std::int64_t count(const PickleValue& value) const {
    if (value.kind != Kind::kInteger || value.integer < 0) fail();
    return value.integer;
  }

  Shape counts(const PickleValue& value) const {
    const bool is_size = value.kind == Kind::kCall && value.callee->text == "torch.Size";
    const PickleValue& sequence = is_size ? item(*value.arguments, 0) : value;
    if (sequence.kind != Kind::kSequence || sequence.items.size() > kMaxArrayAxes) fail();
    Shape lengths;
    for (const PickleValue* length : sequence.items) lengths.push_back(count(*length));
    return lengths;
  }

  /// The arguments are the storage, offset, shape and strides; from v2 on requires_grad and hooks; in v3 the
  /// type; and last, flags if any are set.
  ArrayEntry tensor(std::string_view callee, const PickleValue& arguments) const {
    if (!callee.starts_with(kRebuild))
      refuse("a pickled numpy array", "save torch.from_numpy(array) instead");
    const std::string_view form = callee.substr(kRebuild.size());
    if (form != "tensor" && form != "tensor_v2" && form != "tensor_v3")
      refuse(fmt::format("a {}", excerpt(form)), "save a dense tensor of plain numbers");
    const bool names_type = form == "tensor_v3";
    const std::size_t flags = names_type ? 7 : 6;
    if (arguments.items.size() > flags && !arguments.items[flags]->items.empty())
      refuse("a conjugated or negated view", "save tensor.resolve_conj().resolve_neg() instead");

    const auto* storage = storage_fields(item(arguments, 0));
    if (storage == nullptr) fail();
    if (storage->size() > 5 && (*storage)[5]->kind != Kind::kNone)
      refuse("a view of a storage from before PyTorch 0.4", "load it with PyTorch and save it again");
    const std::string_view type = names_type ? item(arguments, 6).text : (*storage)[1]->text;
    const std::optional<DType> dtype = dtype_named(type);
    if (!dtype)
      refuse(fmt::format("a tensor of {}", excerpt(type)), "convert it to float32, say, and save it again");
    const auto extent = storages_.find((*storage)[2]->text);
    if (extent == storages_.end()) fail();

    ArrayEntry stored{.dtype = *dtype,
                      .shape = counts(item(arguments, 2)),
                      .strides = counts(item(arguments, 3)),
                      .extent = extent->second};
    if (__builtin_mul_overflow(count(item(arguments, 1)), size_of(*dtype), &stored.offset)) fail();
    check_layout(stored, file_);
    return stored;
  }

  const StorageExtents& storages_;
  const std::string& file_;
  ArrayListing listing_;
  std::uint64_t spent_ = 0;
};

}  // namespace

void refuse_foreign_globals(const Pickle& pickle, const std::string& file) {
  const auto foreign = std::ranges::find_if_not(pickle.globals(), is_expected);
  if (foreign == pickle.globals().end()) return;
  throw DataError({.file = file}, fmt::format("needs the Python code {}, which is never run", *foreign),
                  "save only tensors and plain data, such as a state_dict()");
}

std::map<std::string_view, std::size_t> storage_value_bytes(const Pickle& pickle) {
  std::map<std::string_view, std::size_t> sizes;
  for (const PickleValue& value : pickle.values()) {
    const auto* storage = storage_fields(value);
    if (storage == nullptr) continue;
    if (const std::optional<DType> dtype = dtype_named((*storage)[1]->text))
      sizes[(*storage)[2]->text] = size_of(*dtype);
  }
  return sizes;
}

ArrayListing list_torch_objects(const Pickle& pickle, const StorageExtents& storages,
                                const std::string& file) {
  return Lister(storages, file).list(pickle.root());
}

}  // namespace shardwave
