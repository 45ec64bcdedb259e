#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/table.h"

namespace shardwave {

/// The column "text", from the field that the options name or else the usual ones. Empty if the metas have
/// none. A row without text gives "". Throws UsageError, which names `file`, for a name that they lack.
std::optional<LazyColumn> text_column(const std::shared_ptr<const Metas>& metas, const std::string& file,
                                      const OpenOptions& options);

/// The column "text", as `text_of` makes it from what Metas::pick gives for `fields`.
LazyColumn text_column_from(const std::shared_ptr<const Metas>& metas, const std::vector<std::string>& fields,
                            const std::function<std::string(const Json&)>& text_of);

}  // namespace shardwave
