#include "shardwave/loaders/state/checksums_ahead.h"

#include <exception>
#include <stop_token>
#include <system_error>
#include <vector>

#include "shardwave/dataio/columns/file_checksums.h"

namespace shardwave {
namespace {

void help_with_all(const std::stop_token& stop, const std::vector<const FileTable*>& tables) {
  try {
    for (const FileTable* table : tables) {
      if (!stop.stop_requested()) help_to_checksum(*table, stop);
    }
  } catch (const std::exception&) {
    return;  // The state meets the fault in its turn.
  }
}

std::vector<const FileTable*> slow_tables(const LoaderSettings& settings) {
  // A state over staged shares has no checksums.
  if (settings.node.count > 1) return {};
  std::vector<const FileTable*> tables;
  for (const OpenSource* source : settings.all_sources()) {
    for (const UsedColumn& column : source->columns) {
      const FileTable* table = column.stored->files();
      if (table != nullptr && is_slow_to_checksum(*table)) tables.push_back(table);
    }
  }
  return tables;
}

}  // namespace

bool has_slow_checksums(const LoaderSettings& settings) { return !slow_tables(settings).empty(); }

std::jthread start_checksums(const LoaderSettings& settings) {
  const std::vector<const FileTable*> tables = slow_tables(settings);
  if (tables.empty()) return {};
  try {
    return std::jthread(help_with_all, tables);
  } catch (const std::system_error&) {
    return {};  // They are then made for the first state.
  }
}

}  // namespace shardwave
