#include "shardwave/dataio/formats/zip/zip_sources.h"

#include <utility>

#include "shardwave/dataio/formats/folder/folder_listing.h"
#include "shardwave/dataio/formats/kaldi/kaldi_source.h"
#include "shardwave/dataio/zips/zip_sets.h"
#include "shardwave/dataio/zips/zip_store.h"

namespace shardwave {

std::optional<SourceSpec> source_behind_zips(const Candidate& candidate, const OpenOptions& options) {
  if (candidate.kind != EntryKind::kFolder || options.old_reading) return std::nullopt;
  if (may_lead_into_zip(candidate.path)) {
    if (options.metas.empty() || !options.root.empty()) return std::nullopt;
    SourceSpec table{.path = options.metas, .open = options};
    table.open.root = candidate.path;
    table.open.metas.clear();
    return table;
  }
  // Such as a README and a licence, which are no corpus of texts.
  constexpr std::uint64_t kFewTexts = 4;
  const FolderListing listing(candidate.path, options);
  if (listing.content() != FolderContent::kNothing &&
      (listing.content() != FolderContent::kText || listing.size() > kFewTexts))
    return std::nullopt;
  const std::string pattern = candidate.store->join(candidate.path, kAllZipsBelow);
  if (!kaldi_folders_among(listing.side_files()).empty() || !is_folder(pattern)) return std::nullopt;
  // A stray zip without data does not displace the texts.
  if (listing.content() == FolderContent::kText &&
      FolderListing(pattern, options).content() >= FolderContent::kText)
    return std::nullopt;
  return SourceSpec{.path = pattern, .open = options};
}

void mark_as_behind_zips(Source& source) {
  source.open_split = [open = std::move(source.open_split)] {
    Table table = open();
    table.layout.divides_by_rows = false;
    return table;
  };
}

}  // namespace shardwave
