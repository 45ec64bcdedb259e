#include "shardwave/loaders/rows/listed_rows.h"

#include <string>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/row_list.h"

namespace shardwave {
namespace {

std::uint64_t identity_of(std::span<const std::uint64_t> rows, const Dataset& dataset) {
  return checksum(std::as_bytes(rows), dataset.metas().identity());
}

IndexPtr index_of(const std::filesystem::path& file, std::span<const Dataset> datasets,
                  const Observer& observer) {
  const auto build = [&](IndexWriter& writer) {
    const std::vector<std::vector<std::uint64_t>> lists = read_row_list(file, datasets);
    Json identities = Json::array();
    for (std::size_t i = 0; i < lists.size(); ++i) {
      SectionWriter& section = writer.section(std::to_string(i));
      for (const std::uint64_t row : lists[i]) section.add(row);
      identities.push_back(identity_of(lists[i], datasets[i]));
    }
    return Json{{"identities", identities}};
  };
  Json meant = Json::array();
  for (const Dataset& dataset : datasets)
    meant.push_back({dataset.split(), dataset.splits(), dataset.rows(), dataset.metas().identity()});
  const std::optional<FileStamp> settled = settled_stamp_of(file);
  if (!settled) open_file(file);  // Says why it is not there.
  const FileStamp stamp = settled.value_or(FileStamp{});
  return open_index({.source = file,
                     .kind = "row-list-1 " + to_text(meant),
                     .inputs = checksum(record_bytes(stamp)),
                     .build = build},
                    {.observer = observer});
}

}  // namespace

std::vector<ListedRows> listed_rows(const std::filesystem::path& file, std::span<const Dataset> datasets,
                                    const Observer& observer) {
  const IndexPtr index = file.empty() ? nullptr : index_of(file, datasets, observer);
  std::vector<ListedRows> lists;
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    if (!index) {
      lists.push_back({.identity = identity_of({}, datasets[i])});
      continue;
    }
    const Records<std::uint64_t> rows = index->records<std::uint64_t>(std::to_string(i));
    lists.push_back({rows.range(0, rows.size()), index->summary().at("identities").at(i), index});
  }
  return lists;
}

}  // namespace shardwave
