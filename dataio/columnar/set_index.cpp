#include "shardwave/dataio/columnar/set_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <utility>

#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/columnar/file_scan.h"
#include "shardwave/dataio/columnar/partitions.h"
#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/sort_stably.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/journal.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/io/retrying_storage.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave::columnar {
namespace {

class SetBuilder {
 public:
  SetBuilder(IndexWriter& writer, const ColumnarFiles& files)
      : writer_(writer), files_(files), journal_(writer.journal()), stamps_(files.names.size()) {}

  Json build(const Observer& observer) {
    // Enough to hide a store's delay, and few enough to hold their fields.
    constexpr std::size_t kFilesAtOnce = 32;
    for_each_waiting(stamps_.size(),
                     [&](std::uint64_t i) { stamps_[i] = existing_stamp(files_.path_of(i)); });
    choose();
    const Partitions partitions(files_.names);
    for (std::size_t first = 0; first < stamps_.size(); first += kFilesAtOnce) {
      std::vector<Scanned> scans(std::min(kFilesAtOnce, stamps_.size() - first));
      for_each_waiting(scans.size(), [&](std::uint64_t i) { scans[i] = scan(first + i); });
      for (std::size_t i = 0; i < scans.size(); ++i) {
        if (scans[i].is_new) journal_.add(journal_key(first + i), scans[i].scan.packed());
        partitions.add_to(scans[i].scan, files_.names[first + i]);
        add(first + i, scans[i].scan);
      }
      observer.progress({"indexing", "files", first + scans.size(), stamps_.size()});
    }
    writer_.section("starts").add(writer_.section("values").size());
    return summary();
  }

 private:
  struct Scanned {
    FileScan scan;
    bool is_new = false;
  };
  struct Opened {
    ByteSourcePtr bytes;
    std::unique_ptr<ColumnarFile> file = open_columnar_file(bytes);
  };

  Opened open(std::size_t number) const { return {open_for_scan(files_.path_of(number), stamps_[number])}; }

  /// The largest file with rows decides for all, since a small one may have only nulls in a column.
  void choose() {
    std::vector<std::size_t> by_size(stamps_.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    sort_stably(by_size, [&](std::size_t file) { return -static_cast<std::int64_t>(stamps_[file].size); });
    for (const std::size_t number : by_size) {
      leading_number_ = number;
      in_file(files_.path_of(leading_number_), [&] {
        leading_ = open(leading_number_);
        roles_ = choose_roles(*leading_->file, *leading_->bytes, files_.classes);
      });
      if (leading_.value().file->outline().rows > 0) break;
    }
    for (const ColumnRole& role : roles_) stored_roles_.push_back(role.stored());
    totals_.resize(roles_.size());
    choices_ = checksum(to_text(Json::array({stored_roles_, files_.classes})));
  }

  std::uint64_t journal_key(std::size_t number) const {
    return checksum(files_.names[number], checksum(record_bytes(stamps_[number]), choices_));
  }

  Scanned scan(std::size_t number) const {
    if (const std::optional<std::string> earlier = journal_.find(journal_key(number)))
      return {FileScan::unpack(*earlier)};
    const auto scan_opened = [&](const Opened& opened) {
      return Scanned{scan_file(*opened.file, *opened.bytes, roles_, files_.classes), true};
    };
    return in_file(files_.path_of(number), [&] {
      return number == leading_number_ ? scan_opened(leading_.value()) : scan_opened(open(number));
    });
  }

  void add(std::size_t number, const FileScan& scan) {
    std::vector<std::string> names;
    for (const FieldSummary& field : scan.fields) {
      names.push_back(field.name);
      fields_[field.name] = fields_.value(field.name, std::uint64_t{0}) + field.filled;
    }
    auto layout = std::ranges::find(layouts_, names);
    if (layout == layouts_.end()) layout = layouts_.insert(layout, names);
    writer_.section("files").add(
        FileRecord{stamps_[number], rows_, bytes_, static_cast<std::uint64_t>(layout - layouts_.begin())});
    SectionWriter& values = writer_.section("values");
    SectionWriter& starts = writer_.section("starts");
    for (Cursor in(scan.values); !in.is_done();) starts.add(values.add_text(in.text()).offset);
    for (std::size_t role = 0; role < roles_.size(); ++role) add_slabs(number, role, scan.columns.at(role));
    rows_ += scan.rows;
    bytes_ += stamps_[number].size;
    identity_ = checksum(files_.names[number], checksum(record_bytes(scan.identity), identity_));
  }

  void add_slabs(std::size_t file, std::size_t role, const FileScan::Column& column) {
    Totals& totals = totals_[role];
    totals.is_regular = totals.is_regular && column.is_regular;
    totals.can_be_entered = totals.can_be_entered && column.can_be_entered;
    SectionWriter& records = writer_.section(slab_section(role));
    std::uint64_t first_row = rows_;
    for (const Slab& slab : column.slabs) {
      records.add(SlabRecord{first_row, slab.rows, file, slab.stored_bytes,
                             writer_.section("plans").add_text(slab.plan)});
      first_row += slab.rows;
      totals.bytes += slab.stored_bytes;
    }
  }

  Json summary() const {
    Json columns = Json::array();
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      columns.push_back({{"role", stored_roles_[i]},
                         {"bytes", totals_[i].bytes},
                         {"is_regular", totals_[i].is_regular},
                         {"can_be_entered", totals_[i].can_be_entered}});
    }
    return {{"identity", identity_},
            {"version", checksum(std::as_bytes(std::span(stamps_)), identity_)},
            {"is_parquet", leading_.value().file->outline().is_parquet},
            {"fields", fields_},
            {"layouts", layouts_},
            {"columns", std::move(columns)}};
  }

  struct Totals {
    std::uint64_t bytes = 0;
    bool is_regular = true;
    bool can_be_entered = true;
  };

  IndexWriter& writer_;
  const ColumnarFiles& files_;
  Journal journal_;
  std::vector<FileStamp> stamps_;
  std::size_t leading_number_ = 0;
  std::optional<Opened> leading_;
  std::vector<ColumnRole> roles_;
  Json stored_roles_ = Json::array();
  std::uint64_t choices_ = 0;
  std::vector<Totals> totals_;
  /// The rows that fill each.
  Json fields_ = Json::object();
  std::vector<std::vector<std::string>> layouts_;
  std::uint64_t rows_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t identity_ = 0;
};

bool set_is_unchanged(const Index& index, ColumnarFiles files, bool recheck) {
  files.base = real_path(files.base);
  const auto kept = std::make_shared<const ColumnarFiles>(std::move(files));
  const auto is_unchanged = [kept, stored = index.shared_from_this()](std::uint64_t i) {
    return stamp_of(kept->path_of(i)) == stored->records<FileRecord>("files")[i].stamp;
  };
  return spot_check({.key = checksum(kept->base.native(), index.summary().at("version")),
                     .count = kept->names.size(),
                     .path_of = [kept](std::uint64_t i) { return kept->path_of(i); },
                     .is_unchanged = is_unchanged},
                    unless_rechecking(recheck, Checks::kAll));
}

}  // namespace

std::string ColumnarFiles::path_of(std::uint64_t file) const {
  return store_of(base.native()).join(base.native(), names.at(file));
}

std::string slab_section(std::size_t role) { return fmt::format("slabs {}", role); }

IndexPtr open_set_index(const ColumnarFiles& files, const OpenOptions& options) {
  std::uint64_t inputs = checksum(to_text(Json(files.classes)));
  for (const std::string& name : files.names) inputs = checksum(name, inputs);
  return open_index(
      {.source = files.source,
       .kind = fmt::format("columnar-1 {}", files.key),
       .inputs = inputs,
       .is_current = [&](const Index& index) { return set_is_unchanged(index, files, options.recheck); },
       .build = [&](IndexWriter& writer) { return SetBuilder(writer, files).build(options.observer); }},
      options);
}

ByteSourcePtr open_for_scan(const std::string& path, const FileStamp& stamp) {
  // Never destroyed, so that threads may run on at exit.
  static const RetryingStorage& storage = *new RetryingStorage(local_storage(), {});
  return storage.open({.file = path, .size = stamp.size, .stamp = stamp, .pattern = ReadPattern::kExact});
}

}  // namespace shardwave::columnar
