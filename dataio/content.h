#pragma once

#include <cstdint>
#include <string_view>

#include "shardwave/dataio/dataset.h"

namespace shardwave {

class Section;

// These take the dataset because a column knows neither its rows nor its source. What they read is kept in an
// index.

/// Like the column's identity, but it also changes when its files are rewritten at the same size. It is the
/// same for a copy of them. A large column is sampled, as docs/order.md says.
std::uint64_t content_of(const Dataset& dataset, std::string_view column, const Observer& observer = {});

/// The same for its listed_identity(). It scans no file, and is the same whether or not they have been.
std::uint64_t listed_content_of(const Dataset& dataset, std::string_view column, const Observer& observer);

/// For the key "made_from" of an overlay's section "parent": what these columns of one split hold now.
Json describe_contents(const Dataset& split, const std::vector<std::string>& columns,
                       const Observer& observer);

/// A column that such a section records, if `parent` has other content in it now.
std::optional<std::string> find_changed_column(const Section& section, const Dataset& parent,
                                               const Observer& observer);

}  // namespace shardwave
