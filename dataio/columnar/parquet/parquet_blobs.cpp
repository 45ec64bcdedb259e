#include <optional>
#include <vector>

#include "shardwave/dataio/columnar/parquet/pages.h"
#include "shardwave/dataio/columnar/parquet/parquet_file.h"
#include "shardwave/dataio/columnar/values/faults.h"

namespace shardwave::columnar {
namespace {

void scan_blob_page(PageReader& pages, DataPage& page, const TakeBlob& take) {
  const bool uses_dictionary = page.uses_dictionary();
  const std::vector<std::uint32_t> indices = uses_dictionary ? page.indices() : std::vector<std::uint32_t>();
  PageValues own(page.encoding, pages.run().form, page.encoded, uses_dictionary ? 0 : page.values);
  PageValues& values = uses_dictionary ? pages.dictionary().values : own;
  OpenPage& content = uses_dictionary ? pages.dictionary().content : page.content;
  std::uint64_t next = 0;
  for (const std::uint8_t definition : page.definitions) {
    if (definition != pages.run().present) {
      take(std::nullopt);
      continue;
    }
    const std::uint64_t position = uses_dictionary ? indices[next] : next;
    ++next;
    const std::string_view bytes = values.at(position);
    const std::string_view stored = values.stored_part(position);
    take(Blob{bytes, place_after(bytes.substr(0, bytes.size() - stored.size()), content.place_of(stored))});
  }
}

}  // namespace

void scan_parquet_blobs(const ByteSource& file, std::string_view plan, const TakeBlob& take) {
  PageReader pages(file, PageRun::from_plan(plan));
  std::uint64_t rows = 0;
  for (std::optional<DataPage> page = pages.next(); page; page = pages.next()) {
    rows += page->definitions.size();
    require(rows <= pages.run().rows, "a column has too many rows");
    scan_blob_page(pages, *page, take);
  }
  require(rows == pages.run().rows, "a column has too few rows");
}

}  // namespace shardwave::columnar
