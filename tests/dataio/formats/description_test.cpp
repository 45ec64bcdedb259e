#include <gmock/gmock.h>

#include "shardwave/dataio/content.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/formats/dataset_json/parent.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave {
namespace {

/// Three rows in `folder`, with a memmap and a text file for each.
Json described_rows(const std::filesystem::path& folder) {
  test::write_file(folder / "rows.csv", "id,speaker\na,1\nb,1\nc,2\n");
  test::write_file(folder / "codes.bin", "uvwxyz");
  for (const std::string id : {"a", "b", "c"}) test::write_file(folder / (id + ".txt"), "about " + id);
  Json description{{"format", "shardwave-dataset"}, {"version", 2}};
  Json& split = description["splits"]["train"];
  split["metas"] = (folder / "rows.csv").native();
  split["columns"]["codes"] = {
      {"storage", "memmap"}, {"path", (folder / "codes.bin").native()}, {"dtype", "uint8"}, {"shape", 2}};
  split["columns"]["text"] = {{"storage", "files"}, {"pattern", "{id}.txt"}};
  return description;
}

OpenOptions described_by(const Json& description) {
  return {.description = std::make_shared<const Json>(description)};
}

void expect_same_data(const Dataset& one, const Dataset& other) {
  EXPECT_EQ(one.metas().identity(), other.metas().identity());
  ASSERT_EQ(one.column_names(), other.column_names());
  for (const std::string& name : one.column_names()) {
    EXPECT_EQ(one.column(name).identity(), other.column(name).identity()) << name;
    EXPECT_EQ(content_of(one, name), content_of(other, name)) << name;
  }
  EXPECT_EQ(one.text("text").read(1, local_storage()), "about b");
  EXPECT_EQ(text_of(one.arrays("codes").read(2, local_storage()).bytes()), "yz");
}

TEST(Description, InMemoryIsLikeTheFileAndWritesNothing) {
  const test::TempFolder folder;
  const Json description = described_rows(folder.path());
  const auto before = test::read_folder(folder.path());
  const Dataset from_memory(folder.path(), described_by(description));
  content_of(from_memory, "text");
  EXPECT_EQ(test::read_folder(folder.path()), before);
  test::write_file(folder / "dataset.json", to_text(description));
  expect_same_data(from_memory, Dataset(folder.path()));
}

TEST(Description, APrefixKeepsTheIdentityThatFilesHadBehindALink) {
  const test::TempFolder data;
  const test::TempFolder beside;
  std::filesystem::create_directory_symlink(data.path(), beside / "link");
  Json description = described_rows(data.path());
  Json through_link = description;
  through_link["splits"]["train"]["columns"]["text"]["pattern"] = "link/{id}.txt";
  test::write_file(beside / "dataset.json", to_text(through_link));
  const Dataset linked(beside.path());
  EXPECT_NE(Dataset(data.path(), described_by(description)).column("text").identity(),
            linked.column("text").identity());
  description["splits"]["train"]["identity_prefix"] = "link/";
  expect_same_data(Dataset(data.path(), described_by(description)), linked);
}

TEST(Description, StaysWithTheParentOfAnOverlay) {
  const test::TempFolder data;
  const test::TempFolder overlay;
  const OpenOptions options = described_by(described_rows(data.path()));
  Json top{{"format", "shardwave-dataset"}, {"version", 2}};
  top["parent"] = describe_parent(data.path(), options, overlay.path());
  top["splits"]["train"] = Json::object();
  test::write_file(overlay / "dataset.json", to_text(top));
  expect_same_data(Dataset(overlay.path()), Dataset(data.path(), options));
}

TEST(Description, TakesAFileAsItsMetasAndIsRefusedWhenItIsNone) {
  const test::TempFolder folder;
  const test::TempFolder elsewhere;
  const Json description = described_rows(folder.path());
  Json without_metas = description;
  without_metas["splits"]["train"].erase("metas");
  std::filesystem::copy(folder / "rows.csv", elsewhere / "moved.csv");
  OpenOptions options = described_by(without_metas);
  options.root = folder.path();
  expect_same_data(Dataset(elsewhere / "moved.csv", options),
                   Dataset(folder.path(), described_by(description)));
  for (const Json& wrong : {Json(7), Json::array(), Json::object()})
    EXPECT_THROW(splits_of(folder.path(), described_by(wrong)), DataError) << to_text(wrong);
}

}  // namespace
}  // namespace shardwave
