#include "shardwave/dataio/columnar/slab_scans.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "shardwave/dataio/columnar/values/cursor.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/per_process.h"

namespace shardwave::columnar {
namespace {

/// Hundreds of threads may want to scan at once, and each holds a page. This makes them take turns.
class ScanTurn {
 public:
  explicit ScanTurn(std::uint64_t bytes) : bytes_(std::min(bytes, kMostBytes)) {
    std::unique_lock lock(shared_.mutex);
    shared_.freed.wait(lock, [&] { return shared_.bytes + bytes_ <= kMostBytes; });
    shared_.bytes += bytes_;
  }
  ScanTurn(const ScanTurn&) = delete;
  ScanTurn& operator=(const ScanTurn&) = delete;
  ~ScanTurn() {
    const std::scoped_lock lock(shared_.mutex);
    shared_.bytes -= bytes_;
    shared_.freed.notify_all();
  }

 private:
  static constexpr std::uint64_t kMostBytes = 512U << 20U;
  struct Shared {
    std::mutex mutex;
    std::condition_variable freed;
    std::uint64_t bytes = 0;
  };

  Shared& shared_ = of_this_process<Shared>();
  std::uint64_t bytes_;
};

}  // namespace

void RowNotes::add(std::string_view note) {
  notes_.append(1, '\0').append(note);
  ends_.push_back(notes_.size());
}

void RowNotes::add_fault(std::string_view finding, std::string_view remedy) {
  notes_ += '\1';
  put_text(notes_, finding);
  notes_ += remedy;
  ends_.push_back(notes_.size());
}

std::string RowNotes::packed() const {
  return std::string(text_of(std::as_bytes(std::span(ends_)))).append(notes_);
}

SlabScans::SlabScans(std::shared_ptr<const ColumnarSet> set, const StoredColumn& column, SlabScanner scanner,
                     const OpenOptions& options)
    : set_(std::move(set)),
      column_(column),
      scanner_(std::move(scanner)),
      options_(options),
      work_(request(), options) {
  if (const IndexPtr index = work_.find_index()) {
    all_.get([&] { return All{index}; });
  } else if (is_little_left()) {
    all();
  }
}

std::string SlabScans::kind(std::string_view what) const {
  return fmt::format("{} {} {} {}", what, scanner_.kind, set_->files().key, column_.role.name);
}

WorkRequest SlabScans::request() const {
  const auto key_of = [this](std::uint64_t number) {
    const SlabRecord& slab = column_.slabs[number];
    const std::uint64_t stamp = checksum(record_bytes(set_->cell(slab.file).stamp.value_or(FileStamp{})));
    return checksum(set_->plan(slab), checksum(set_->files().names.at(slab.file), stamp));
  };
  return {.source = set_->files().source,
          .kind = kind("slabs-1"),
          .items = {set_->version(), column_.slabs.size(), key_of},
          .work = [this](std::uint64_t slab) { return scan(slab); },
          .task = "indexing"};
}

std::uint64_t SlabScans::identity() const { return checksum(dotted(column_.role.leaf), set_->identity()); }

std::string SlabScans::scan(std::uint64_t slab) const {
  const SlabRecord& record = column_.slabs[slab];
  const Cell cell = set_->cell(record.file);
  const ScanTurn turn(record.stored_bytes);
  RowNotes notes;
  try {
    scanner_.scan(*open_for_scan(cell.file, cell.stamp.value_or(FileStamp{})), set_->plan(record), notes);
  } catch (const DataError& fault) {
    while (notes.rows() < record.rows) notes.add_fault(fault.finding(), fault.remedy());
  }
  return notes.packed();
}

bool SlabScans::is_little_left() const {
  constexpr std::uint64_t kFewBytes = 8U << 20U;
  const auto bytes_of_slab = [&](std::uint64_t slab) { return column_.slabs[slab].stored_bytes; };
  return work_.weight_left(0, column_.slabs.size(), bytes_of_slab) <=
         std::max(kFewBytes, column_.bytes / 100);
}

const SlabScans::All& SlabScans::all() const {
  const auto build = [&](IndexWriter& writer) {
    work_.for_each_result([&](std::uint64_t /*slab*/, std::string_view notes) {
      writer.section("places").add(writer.section("text").add_text(notes));
    });
    return Json::object();
  };
  return all_.get([&] { return All{work_.finish(build)}; });
}

Json SlabScans::totals(const std::function<Json()>& add_up) const {
  all();
  return open_index({.source = set_->files().source,
                     .kind = kind("totals-1"),
                     .inputs = set_->version(),
                     .build = [&](IndexWriter& /*writer*/) { return add_up(); }},
                    options_)
      ->summary();
}

SlabScans::Note SlabScans::notes_of(std::uint64_t slab) const {
  if (const All* whole = all_.find()) return {whole->places[slab].in(whole->text)};
  const auto entry = in_memory_.get().entries.get(slab, [] { return std::make_shared<Entry>(); });
  const std::scoped_lock lock(entry->mutex);
  if (!entry->notes) entry->notes = std::make_shared<const std::string>(work_.result(slab));
  return {*entry->notes, entry->notes};
}

SlabScans::Note SlabScans::note(std::uint64_t row) const {
  const auto slabs = column_.slabs.range(0, column_.slabs.size());
  const auto slab = std::ranges::upper_bound(slabs, row, {}, &SlabRecord::first_row) - 1;
  Note found = notes_of(static_cast<std::uint64_t>(slab - slabs.begin()));
  const std::uint64_t within = row - slab->first_row;
  const auto end_of = [&](std::uint64_t i) { return little_endian(part_in(found.bytes, 8 * i, 8)); };
  const std::uint64_t start = within == 0 ? 0 : end_of(within - 1);
  Cursor in(part_in(found.bytes, (8 * slab->rows) + start, end_of(within) - start));
  if (in.byte() != 0) {
    const std::string finding(in.text());
    throw DataError(set_->place(row), finding, std::string(in.rest()));
  }
  found.bytes = in.rest();
  found.file = slab->file;
  return found;
}

}  // namespace shardwave::columnar
