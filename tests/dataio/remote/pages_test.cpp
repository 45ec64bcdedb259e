#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/dataio/remote/bucket_page.h"
#include "shardwave/dataio/remote/hub_page.h"
#include "shardwave/dataio/remote/hub_url.h"

namespace shardwave::test {
namespace {

/// The pieces of names: as they are, in XML, and as S3 encodes them for URLs.
struct NamePiece {
  const char* plain;
  const char* xml;
  const char* url;
};

constexpr auto kNamePieces = std::to_array<NamePiece>({{"a", "a", "a"},
                                                       {" ", " ", "+"},
                                                       {"+", "+", "%2B"},
                                                       {"%41", "%41", "%2541"},
                                                       {"&lt;", "&amp;lt;", "%26lt%3B"},
                                                       {"<Key>", "&lt;Key&gt;", "%3CKey%3E"},
                                                       {"é", "&#233;", "%C3%A9"},
                                                       {"\n", "&#xA;", "%0A"},
                                                       {"x/y", "x/y", "x/y"}});

std::string bucket_xml(const std::string& inside) {
  return fmt::format(
      R"(<?xml version="1.0"?><ListBucketResult xmlns="x"><Prefix>p/</Prefix>{}</ListBucketResult>)", inside);
}

BucketPage page_of(const std::string& xml) {
  return parse_bucket_page(xml, "p/", "s3://b/p").value_or(BucketPage{});
}

TEST(Pages, GiveBackWhatWasListed) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const RandomKey key(seed);
    const bool is_encoded = seed % 2 == 0;
    std::vector<ListedPath> listed;
    std::string xml = is_encoded ? "<EncodingType>url</EncodingType>" : "";
    Json json = Json::array();
    for (std::uint64_t i = 0; i < key.below(6); ++i) {
      ListedPath file{.entry = {.size = 1 + key.with(i).below(1ULL << 50U), .tag = fmt::format("\"{}\"", i)}};
      std::string written;
      for (std::uint64_t j = 0; j <= i; ++j) {
        const NamePiece& piece = kNamePieces.at(key.with(i).with(j).below(kNamePieces.size()));
        file.path += piece.plain;
        written += is_encoded ? piece.url : piece.xml;
      }
      xml += fmt::format("<Contents><Key>p/{0}</Key><ETag>{1}{2}{1}</ETag><Size>{3}</Size></Contents>",
                         written, seed % 3 == 0 ? "" : "&quot;", i, file.entry.size);
      json.push_back({{"type", "directory"}, {"path", "x"}});
      json.push_back(
          {{"type", "file"}, {"path", file.path}, {"size", file.entry.size}, {"oid", file.entry.tag}});
      listed.push_back(file);
    }
    ASSERT_EQ(page_of(bucket_xml(xml)).paths, listed) << seed;
    ASSERT_EQ(parse_hub_page(json.dump(), "hf"), listed) << seed;
  }
}

TEST(Pages, DamageIsAnErrorAndNoShorterListing) {
  const std::string whole = bucket_xml(
      "<IsTruncated>true</IsTruncated><NextContinuationToken>a&amp;</NextContinuationToken>"
      "<CommonPrefixes><Prefix>p/q/</Prefix></CommonPrefixes>");
  EXPECT_EQ(page_of(whole).cursor, "a&");
  EXPECT_EQ(page_of(whole).paths, std::vector({ListedPath{"q/", {.is_folder = true}}}));
  EXPECT_FALSE(parse_bucket_page("<html>", "", "s3://b"));
  EXPECT_THROW(page_of(whole.substr(0, whole.size() - 1)), IoError);
  const auto with_key = [](const std::string& key) {
    return fmt::format("<Contents><Key>{}</Key><Size>1</Size></Contents>", key);
  };
  for (const std::string& inside :
       {std::string("<IsTruncated>true</IsTruncated>"), std::string("<Contents>"), with_key("q/a"),
        with_key("p/&x;"), with_key("p/&#0;"), with_key("p/&"), with_key(fmt::format("p/{:5000}", ""))})
    EXPECT_THROW(page_of(bucket_xml(inside)), IoError) << inside;
  for (const std::string json : {"{}", "[", "[1]", R"([{"type":"file","path":"a","size":-1,"oid":"0"}])"})
    EXPECT_THROW(parse_hub_page(json, "hf"), IoError) << json;
  EXPECT_THROW(parse_hub_page(std::string(1U << 20U, '['), "hf"), IoError);
  EXPECT_THROW(parse_hub_commit(R"({"sha": "../main"})", "hf"), IoError);
}

TEST(Pages, TheNextIsAskedForByItsQueryAlone) {
  EXPECT_EQ(next_page_query(R"(<https://h/a?c=1>; rel="prev", <https://h/a?c=2,3>; rel="next")"), "c=2,3");
  EXPECT_EQ(next_page_query(R"(<https://h/a?c=1>; rel="prev")"), "");
}

TEST(HubUrl, KeepsARevisionInOnePart) {
  const Url url = parse_url("hf://datasets/me/x@refs/convert/parquet/a@b/./c");
  EXPECT_EQ(url.text(), "hf://datasets/me/x@refs%2Fconvert%2Fparquet/a@b/c");
  EXPECT_EQ(HubUrl(url).revision, "refs/convert/parquet");
  EXPECT_EQ(HubUrl(parse_url("hf://datasets/me/x/a@b")).at("v/1").text(), "hf://datasets/me/x@v%2F1/a@b");
  EXPECT_EQ(HubUrl(parse_url("hf://datasets/me")).repository, "");
}

}  // namespace
}  // namespace shardwave::test
