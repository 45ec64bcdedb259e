#pragma once

#include <memory>

#include "shardwave/dataio/metas/dialect.h"
#include "shardwave/dataio/metas/row_syntax.h"

namespace shardwave {

/// Rows that are JSON objects, one to a line or in an array, or lines of any values if the dialect says so.
std::unique_ptr<RowSyntax> json_rows(const Dialect& dialect);

}  // namespace shardwave
