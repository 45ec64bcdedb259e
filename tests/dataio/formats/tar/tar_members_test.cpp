#include "shardwave/dataio/formats/tar/tar_members.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/error.h"
#include "support/damage.h"

namespace shardwave {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

std::string entry(std::string_view name, char type, std::string_view data, std::string_view link = {}) {
  std::string block(512, '\0');
  const auto put = [&](std::size_t at, std::string_view text) { block.replace(at, text.size(), text); };
  put(0, name.substr(0, 100));
  put(124, fmt::format("{:011o} {:12}{:8}{}{}", data.size(), "", "", type, link.substr(0, 100)));
  unsigned sum = 0;
  for (const char byte : block) sum += static_cast<unsigned char>(byte);
  put(148, fmt::format("{:07o}", sum));
  return block.append(data).append(-data.size() % 512, '\0');
}

std::string pax_record(std::string_view key, std::string_view value) {
  return fmt::format("{:05} {}={}\n", key.size() + value.size() + 8, key, value);
}

struct Made {
  /// Without the end marker.
  std::string entries;
  Files files;
};

Made random_tar(RandomKey seed) {
  Made made;
  for (std::uint64_t i = 0; i <= seed.below(8); ++i) {
    const RandomKey key = seed.with(i);
    const std::string name = fmt::format("{}{}.wav", i, std::string(key.with("name").below(200), 'n'));
    const bool is_link = i > 0 && key.with("link").below(4) == 0;
    const auto [target, bytes] =
        is_link
            ? made.files[key.below(i)]
            : Files::value_type("", test::random_bytes(key, key.below(5) * (255 + key.with("odd").below(3))));
    if (key.with("folder").below(4) == 0) made.entries += entry("folder/", '5', "");
    if (key.with("pax").below(2) == 0) {
      made.entries += entry("pax", 'x', pax_record("path", name) + pax_record("linkpath", target));
    } else {
      if (name.size() > 100) made.entries += entry("long", 'L', name + '\0');
      if (target.size() > 100) made.entries += entry("long", 'K', target + '\0');
    }
    made.entries += is_link ? entry(name, key.with("hard").below(2) == 0 ? '1' : '2', "", target)
                            : entry(name, '0', bytes);
    made.files.emplace_back(name, bytes);
  }
  return made;
}

/// Empty for a DataError. Any other fault fails the test.
std::optional<Files> try_listing(const std::string& tar) {
  Files files;
  try {
    for (const TarMember& member : list_tar(*in_memory("a.tar", tar))) {
      EXPECT_LE(member.offset + member.size, tar.size());
      files.emplace_back(member.name, tar.substr(member.offset, member.size));
    }
  } catch (const DataError&) {
    return std::nullopt;
  }
  return files;
}

TEST(ListTar, FindsEveryMemberHoweverItIsNamed) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Made made = random_tar(RandomKey(seed));
    EXPECT_EQ(try_listing(made.entries + std::string(512 * (1 + (seed % 20)), '\0')), made.files) << seed;
  }
}

TEST(ListTar, RefusesATarThatIsCutAnywhere) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const std::string entries = random_tar(RandomKey(seed)).entries;
    for (std::size_t block = 0; block <= entries.size(); block += 512) {
      EXPECT_FALSE(try_listing(entries.substr(0, block))) << seed << ' ' << block;
      EXPECT_FALSE(try_listing(entries.substr(0, block + RandomKey(seed).with(block).below(512)))) << seed;
    }
  }
}

TEST(ListTar, DamageNeverLosesAMemberUnseen) {
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    const RandomKey key(seed);
    const Made made = random_tar(key);
    const std::optional<Files> files =
        try_listing(test::damaged(made.entries, key.with("damage")) + std::string(1024, '\0'));
    EXPECT_EQ(files.value_or(made.files).size(), made.files.size()) << seed;
  }
}

}  // namespace
}  // namespace shardwave
