#include "shardwave/dataio/stores/stores.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "shardwave/dataio/core/random.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave {
namespace {

TEST(LocalStore, JoinsAsPathsDo) {
  const auto draw_path = [](RandomKey key) {
    std::string path;
    for (std::uint64_t i = 0; i < key.below(6); ++i) path += std::string_view("ab/.")[key.with(i).below(4)];
    return path;
  };
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    const std::string folder = draw_path(RandomKey(seed).with("folder"));
    const std::string name = draw_path(RandomKey(seed).with("name"));
    ASSERT_EQ(store_of(folder).join(folder, name), (std::filesystem::path(folder) / name).native()) << seed;
  }
}

TEST(LocalStore, ListsEachKindOfEntry) {
  const test::TempFolder folder;
  test::write_file(folder / "file", "");
  test::write_file(folder / "sub/inner", "");
  std::filesystem::create_symlink("file", folder / "to_file");
  std::filesystem::create_symlink("sub", folder / "to_sub");
  std::filesystem::create_symlink("nothing", folder / "dangling");
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  std::map<std::string, EntryKind> kinds;
  for (const FolderEntry& entry : local_store().list(folder.path())) {
    kinds[entry.name] = entry.kind;
    EXPECT_EQ(entry_kind(folder / entry.name), entry.kind) << entry.name;
    EXPECT_EQ(entry.is_linked_folder, entry.name == "to_sub");
  }
  using enum EntryKind;
  const std::map<std::string, EntryKind> made{{"file", kFile},     {"sub", kFolder},       {"to_file", kFile},
                                              {"to_sub", kFolder}, {"dangling", kMissing}, {"pipe", kOther}};
  EXPECT_EQ(kinds, made);
  EXPECT_THAT(local_store().expand(folder / "*file"),
              testing::ElementsAre((folder / "file").native(), (folder / "to_file").native()));
  EXPECT_THROW(local_store().list(folder / "nothing"), IoError);
}

/// None of this makes a request.
TEST(ObjectStore, JoinsAndSaysThatItCannotList) {
  const std::string url = "http://127.0.0.1/set";
  const FileStore& store = store_of(url);
  EXPECT_EQ(store.join(url, "../a b.npy"), "http://127.0.0.1/a%20b.npy");
  EXPECT_EQ(store.name_of("http://127.0.0.1/a%20b.npy"), "a b.npy");
  EXPECT_EQ(path_from("local", url + "/./x").native(), url + "/x");
  EXPECT_FALSE(store.can_list());
  EXPECT_THAT(test::message_of<IoError>([&] { store.list(url); }), testing::HasSubstr("cannot be listed"));
  EXPECT_THAT(test::message_of<IoError>([&] { store.expand(url + "/*"); }),
              testing::HasSubstr("cannot be listed"));
}

}  // namespace
}  // namespace shardwave
