#include "shardwave/dataio/arrays/array_file.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "shardwave/dataio/arrays/packed.h"
#include "support/damage.h"

namespace shardwave {
namespace {

constexpr std::uint64_t kSeeds = 300;

/// Unsigned integers, as a file holds them.
struct Stored {
  std::size_t width = 1;
  bool big_endian = false;
  Shape shape;
  Shape strides;
  std::int64_t first = 0;
  std::string bytes;

  /// Row-major and little-endian, one value at a time.
  std::string expected() const {
    std::int64_t count = 1;
    for (const std::int64_t length : shape) count *= length;
    std::string values;
    for (std::int64_t i = 0; i < count; ++i) {
      std::int64_t at = first;
      std::int64_t rest = i;
      for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        at += rest % shape[axis] * strides[axis];
      std::string value = bytes.substr(at * width, width);
      if (big_endian) std::ranges::reverse(value);
      values += value;
    }
    return values;
  }
};

Shape random_shape(RandomKey key) {
  Shape shape(key.below(5));
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = static_cast<std::int64_t>(key.with(axis).below(axis == key.with("long").below(4) ? 70 : 5));
  return shape;
}

struct Saved {
  std::string file;
  Stored array;
};

Saved random_npy(RandomKey key) {
  Stored array{.width = 1U << key.with("width").below(4),
               .big_endian = key.with("bytes").below(2) == 0,
               .shape = random_shape(key.with("shape"))};
  const bool fortran = key.with("order").below(2) == 0;
  std::int64_t count = 1;
  std::string lengths;
  array.strides.resize(array.shape.size());
  for (std::size_t i = 0; i < array.shape.size(); ++i) {
    const std::size_t axis = fortran ? i : array.shape.size() - 1 - i;
    array.strides[axis] = std::exchange(count, count * array.shape[axis]);
    lengths += fmt::format("{}, ", array.shape[i]);
  }
  array.bytes = test::random_bytes(key, count * array.width);
  const std::string header = fmt::format("{{'descr': '{}u{}', 'fortran_order': {}, 'shape': ({})}}{:{}}\n",
                                         array.big_endian ? '>' : '<', array.width,
                                         fortran ? "True" : "False", lengths, "", 1 + key.below(300));
  std::string file("\x93NUMPY\2\0", 8);
  pack_text(file, header);
  return {file + array.bytes, array};
}

std::string deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string out(size, '\0');
  compress(reinterpret_cast<Bytef*>(out.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
           bytes.size());
  return out.substr(2, size - 6);  // Without zlib's header and trailer.
}

std::string zip_of(const std::vector<std::pair<std::string, std::string>>& members, RandomKey key) {
  std::string file;
  std::string directory;
  for (const auto& [name, bytes] : members) {
    const bool deflates = key.with(name).below(2) == 0;
    const std::string data = deflates ? deflated(bytes) : bytes;
    const std::string padding(key.with(name).with("padding").below(64), 'Z');
    std::string shared;
    pack(shared, std::array<std::uint16_t, 5>{20, 0, static_cast<std::uint16_t>(deflates ? 8 : 0)});
    for (const std::size_t field :
         {crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), data.size(), bytes.size()})
      pack(shared, static_cast<std::uint32_t>(field));
    pack(shared, static_cast<std::uint16_t>(name.size()));
    directory.append("PK\1\2\24\3").append(shared).append(12, '\0');
    pack(directory, static_cast<std::uint32_t>(file.size()));
    directory += name;
    file.append("PK\3\4").append(shared);
    pack(file, static_cast<std::uint16_t>(padding.size()));
    file.append(name).append(padding).append(data);
  }
  std::string end = std::string("PK\5\6") + std::string(8, '\0');
  pack(end,
       std::array{static_cast<std::uint32_t>(directory.size()), static_cast<std::uint32_t>(file.size())});
  return file + directory + end + std::string(2, '\0');
}

std::string pickled(std::int64_t number) {
  std::string bytes = "J";
  pack(bytes, static_cast<std::int32_t>(number));
  return bytes;
}

std::string pickled(std::string_view text) {
  std::string bytes = "X";
  pack_text(bytes, text);
  return bytes;
}

std::string pickled(const Shape& numbers) {
  std::string bytes = "(";
  for (const std::int64_t number : numbers) bytes += pickled(number);
  return bytes + 't';
}

/// A view of bytes with any strides, repeating and overlapping ones too, and the pickle of {"x": [view]}.
Saved random_pickle(RandomKey key) {
  Stored view{.shape = random_shape(key.with("shape")), .first = static_cast<std::int64_t>(key.below(9))};
  std::int64_t size = view.first + 1;
  for (const std::int64_t length : view.shape) {
    view.strides.push_back(static_cast<std::int64_t>(key.with(view.strides.size()).below(12)));
    size += std::max<std::int64_t>(length - 1, 0) * view.strides.back();
  }
  view.bytes = test::random_bytes(key, size);
  const std::string storage = fmt::format("({}ctorch\nByteStorage\n{}{}{}tQ", pickled("storage"),
                                          pickled("0"), pickled("cpu"), pickled(size));
  return {fmt::format("\x80\2}}{}]ctorch._utils\n_rebuild_tensor_v2\nq\1({}{}{}{}\x89}}tRas.", pickled("x"),
                      storage, pickled(view.first), pickled(view.shape), pickled(view.strides)),
          view};
}

std::string torch_zip(const std::string& pickle, const std::string& storage, RandomKey key) {
  return zip_of({{"a/data.pkl", pickle}, {"a/data/0", storage}}, key);
}

void expect_holds(const std::string& file, std::string_view name, const Stored& stored) {
  const Array array = ArrayFile(in_memory("file", file)).read(name);
  EXPECT_EQ(array.shape(), stored.shape);
  EXPECT_EQ(text_of(array.bytes()), stored.expected());
}

/// Empty for a DataError. Any other fault fails the test.
std::optional<std::string> try_reading(const std::string& file, std::string_view name = {}) {
  try {
    return std::string(text_of(ArrayFile(in_memory("file", file)).read(name).bytes()));
  } catch (const DataError&) {
    return std::nullopt;
  }
}

TEST(ArrayFile, ReadsAnyNpyAndRefusesItOnceCut) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    const Saved npy = random_npy(key);
    expect_holds(npy.file, "", npy.array);
    EXPECT_FALSE(try_reading(npy.file.substr(0, npy.file.size() - 1)));
    EXPECT_FALSE(try_reading(npy.file.substr(0, key.with("cut").below(npy.file.size()))));
    const std::string harmed = test::damaged(npy.file.substr(0, 64), key) + npy.file.substr(64);
    EXPECT_LE(try_reading(harmed).value_or("").size(), harmed.size());
  }
}

TEST(ArrayFile, ADamagedNpzGivesTheRightValuesOrNone) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    const Saved first = random_npy(key.with(0));
    const Saved second = random_npy(key.with(1));
    const std::string npz = zip_of({{"first.npy", first.file}, {"second.npy", second.file}}, key);
    expect_holds(npz, "first", first.array);
    expect_holds(npz, "second", second.array);
    EXPECT_FALSE(try_reading(npz.substr(0, key.with("cut").below(npz.size())), "first"));
    const std::string expected = second.array.expected();
    for (std::uint64_t round = 0; round < 10; ++round)
      EXPECT_EQ(try_reading(test::damaged(npz, key.with(round)), "second").value_or(expected), expected);
  }
}

TEST(ArrayFile, ReadsAnyViewAndNothingOutsideItsStorage) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key(seed);
    const auto [pickle, view] = random_pickle(key);
    expect_holds(torch_zip(pickle, view.bytes, key), "x.0", view);
    EXPECT_EQ(try_reading(torch_zip(pickle, view.bytes.substr(1), key)).has_value(), view.expected().empty());
    EXPECT_FALSE(try_reading(torch_zip(pickle.substr(0, key.below(pickle.size())), view.bytes, key)));
  }
}

TEST(ArrayFile, ADamagedPickleGivesOnlyBytesOfItsStorage) {
  for (std::uint64_t seed = 0; seed < 10 * kSeeds; ++seed) {
    const RandomKey key(seed);
    const auto [pickle, view] = random_pickle(key);
    const std::string file =
        torch_zip(test::damaged(pickle, key.with("damage")), std::string(view.bytes.size(), '#'), key);
    EXPECT_EQ(try_reading(file).value_or("").find_first_not_of('#'), std::string::npos) << seed;
  }
}

}  // namespace
}  // namespace shardwave
