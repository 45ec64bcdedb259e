#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "shardwave/dataio/remote/bucket_page.h"
#include "shardwave/dataio/remote/hub_page.h"
#include "shardwave/dataio/remote/hub_url.h"

namespace {

template <class Parse>
void unless_refused(const Parse& parse) {
  try {
    parse();
  } catch (const shardwave::Error&) {
    return;
  }
}

void make_tree(const std::vector<shardwave::ListedPath>& paths) {
  shardwave::ListedTree tree;
  for (const shardwave::ListedPath& path : paths) add_to_tree(tree, path);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shardwave;
  const std::string text(data, data + size);
  // The frames spare the fuzzer finding the names of elements and members.
  for (const char* frame :
       {"{}", "<Contents><Size>1</Size><Key>{}</Key></Contents>",
        "<EncodingType>url</EncodingType><CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>"}) {
    const std::string xml =
        fmt::format("<ListBucketResult>{}</ListBucketResult>", fmt::format(fmt::runtime(frame), text));
    unless_refused([&] { make_tree(parse_bucket_page(xml, "", "s3://b").value_or(BucketPage{}).paths); });
  }
  for (const char* frame : {"{}", R"([{{"type": "file", "oid": "0", "size": 1, "path": {}}}])"})
    unless_refused([&] { make_tree(parse_hub_page(fmt::format(fmt::runtime(frame), text), "hf")); });
  unless_refused([&] { parse_hub_commit(text, "hf"); });
  unless_refused([&] { next_page_query(text); });
  unless_refused([&] { return HubUrl(parse_url(fmt::format("hf://datasets/{}", text))); });
  return 0;
}
