#include "shardwave/dataio/formats/tar/tar_set.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/ordered_map.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/journal.h"
#include "shardwave/dataio/index/spot_check.h"
#include "shardwave/dataio/io/storage.h"
#include "shardwave/dataio/metas/row_syntax.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

struct SampleRecord {
  std::uint64_t first_member = 0;
  std::uint32_t members = 0;
  std::uint32_t tar = 0;
  /// The members with fields in earlier samples, and their bytes: by these a cache files the next ones.
  std::uint64_t cells_before = 0;
  std::uint64_t bytes_before = 0;
};

struct MemberRecord {
  TextRef name;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t fault = 0;
};

bool is_field_cell(const TarMember& member) { return MemberSuffix(member.name).holds_fields(); }

std::vector<FileStamp> stamps_of(const TarFiles& files) {
  std::vector<FileStamp> stamps;
  const auto stamp = [&](std::uint64_t i) {
    const std::string path = files.base / files.names[i];
    const std::optional<FileStamp> found = settled_stamp_of(path);
    if (!found) throw IoError({.file = path}, "no such file", "fetch it, or leave it out of the pattern");
    return *found;
  };
  ordered_for(files.names.size(), 16, stamp,
              [&](std::uint64_t, FileStamp found) { stamps.push_back(found); });
  return stamps;
}

std::uint64_t version_of(const std::string& name, const FileStamp& stamp, std::uint64_t seed) {
  return checksum(name, checksum(record_bytes(stamp), seed));
}

class Builder {
 public:
  Builder(IndexWriter& writer, const TarFiles& files)
      : files_(files),
        journal_(writer.journal()),
        samples_(writer.section("samples")),
        members_(writer.section("members")),
        text_(writer.section("text")) {}

  Json build(const std::vector<FileStamp>& stamps, const Observer& observer) {
    const auto journal_key = [&](std::uint64_t i) { return version_of(files_.names[i], stamps[i], 0); };
    const auto scan = [&](std::uint64_t i) {
      if (const std::optional<std::string> earlier = journal_.find(journal_key(i)))
        return std::pair(unpack_tar_scan(*earlier), std::string());
      TarScan fresh =
          with_place(i, [&] { return scan_tar(*open_file(files_.base / files_.names[i]), files_.keys); });
      std::string packed = pack_tar_scan(fresh);
      return std::pair(std::move(fresh), std::move(packed));
    };
    ordered_for(stamps.size(), 1, scan, [&](std::uint64_t i, const std::pair<TarScan, std::string>& scanned) {
      if (!scanned.second.empty()) journal_.add(journal_key(i), scanned.second);
      with_place(i, [&] { add(i, scanned.first); });
      observer.progress({"indexing", "tars", i + 1, stamps.size()});
    });
    return summary();
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> with_place(std::uint64_t tar, const Work& work) const {
    try {
      return work();
    } catch (const DataError& fault) {
      throw DataError({.file = files_.base / files_.names[tar]}, fault.finding(), fault.remedy());
    }
  }

  void add(std::uint64_t tar, const TarScan& scan) {
    const std::string& name = files_.names[tar];
    for (const TarSample& sample : scan.grouped.samples) {
      census_.add(sample);
      next_.members = static_cast<std::uint32_t>(sample.size());
      next_.tar = static_cast<std::uint32_t>(tar);
      samples_.add(next_);
      next_.first_member += sample.size();
      for (const TarMember& member : sample) {
        members_.add(MemberRecord{text_.add_text(member.name), member.offset, member.size,
                                  static_cast<std::uint64_t>(member.fault)});
        if (!is_field_cell(member)) continue;
        ++next_.cells_before;
        next_.bytes_before += member.size;
      }
    }
    fields_.merge(scan.fields);
    identity_ = checksum(name, checksum(record_bytes(scan.identity), identity_));
    const auto oddities = oddities_of(scan);
    for (std::size_t i = 0; i < oddities.size(); ++i) {
      if (oddities_.at(i).count == 0)
        oddities_.at(i).first = fmt::format("{}#{}", name, oddities.at(i)->first);
      oddities_.at(i).count += oddities.at(i)->count;
    }
  }

  Json summary() const {
    constexpr std::array kWarnings{"members lie apart from the rest of their sample and were joined to it",
                                   "a name comes again in one tar and starts a new row",
                                   "members without a suffix are left out",
                                   "the fields of samples cannot be read"};
    TarSummary summary{fields_.fields(), census_.columns()};
    for (std::size_t i = 0; i < kWarnings.size(); ++i) {
      const TarOddity& oddity = oddities_.at(i);
      if (oddity.count == 0) continue;
      summary.warnings.push_back(
          fmt::format("{} ({} in all), first {}", kWarnings.at(i), oddity.count, oddity.first));
    }
    return {{"rows", summary.stored()}, {"identity", identity_}, {"field_bytes", next_.bytes_before}};
  }

  const TarFiles& files_;
  Journal journal_;
  SectionWriter& samples_;
  SectionWriter& members_;
  SectionWriter& text_;
  SampleRecord next_;
  MemberCensus census_;
  FieldTally fields_;
  /// In the order of oddities_of().
  std::array<TarOddity, 4> oddities_;
  std::uint64_t identity_ = 0;
};

bool tars_are_unchanged(const Index& index, const TarFiles& files, bool recheck) {
  const std::filesystem::path base = real_path(files.base);
  const auto path_of = [base, names = std::make_shared<const std::vector<std::string>>(files.names)](
                           std::uint64_t i) -> std::string { return base / names->at(i); };
  const auto is_unchanged = [path_of, kept = index.shared_from_this()](std::uint64_t i) {
    return stamp_of(path_of(i)) == kept->records<FileStamp>("stamps")[i];
  };
  return spot_check({.key = checksum(base.native(), index.summary().at("version")),
                     .count = files.names.size(),
                     .path_of = path_of,
                     .is_unchanged = is_unchanged},
                    unless_rechecking(recheck, Checks::kAll));
}

IndexPtr open_tar_index(const TarFiles& files, const OpenOptions& options) {
  std::uint64_t names = 0;
  for (const std::string& name : files.names) names = checksum(name, names);
  const auto build = [&](IndexWriter& writer) {
    const std::vector<FileStamp> stamps = stamps_of(files);
    writer.section("stamps").append(std::as_bytes(std::span(stamps)));
    Json summary = Builder(writer, files).build(stamps, options.observer);
    summary["version"] = checksum(std::as_bytes(std::span(stamps)), names);
    return summary;
  };
  return open_index(
      {.source = files.source,
       .kind = "tars-1 " + files.key,
       .inputs = names,
       .is_current = [&](const Index& index) { return tars_are_unchanged(index, files, options.recheck); },
       .build = build},
      options);
}

}  // namespace

TarSet::TarSet(TarFiles files, const OpenOptions& options)
    : files_(std::move(files)),
      index_(open_tar_index(files_, options)),
      stamps_(index_->records<FileStamp>("stamps")),
      identity_(index_->summary().at("identity")),
      summary_(TarSummary::from(index_->summary().at("rows"))) {
  for (const std::string& warning : summary_.warnings) options.observer.warn(warning);
}

std::uint64_t TarSet::rows() const { return index_->records<SampleRecord>("samples").size(); }

std::uint64_t TarSet::version() const { return index_->summary().at("version"); }

std::uint64_t TarSet::stored_bytes() const { return index_->summary().at("field_bytes"); }

std::uint64_t TarSet::tar_of(std::uint64_t sample) const {
  return index_->records<SampleRecord>("samples")[sample].tar;
}

TarSample TarSet::members(std::uint64_t sample) const {
  const SampleRecord& record = index_->records<SampleRecord>("samples")[sample];
  const Records<char> text = index_->records<char>("text");
  TarSample members;
  for (const MemberRecord& member :
       index_->records<MemberRecord>("members").range(record.first_member, record.members)) {
    members.push_back({std::string(member.name.in(text)), member.offset, member.size,
                       static_cast<TarMember::Fault>(member.fault)});
  }
  if (members.empty() || record.tar >= stamps_.size()) throw_damaged_index(files_.source);
  return members;
}

std::vector<FieldSummary> TarSet::fields() const {
  std::vector<FieldSummary> fields{{kKeyField, rows()}, {kTarField, rows()}};
  for (const FieldSummary& field : summary_.fields) {
    if (field.name != kKeyField && field.name != kTarField) fields.push_back(field);
  }
  return fields;
}

Json TarSet::row_from(const Storage& storage, std::uint64_t sample) const {
  const SampleRecord& record = index_->records<SampleRecord>("samples")[sample];
  const TarSample parts = members(sample);
  Cell cell{.file = path_of(sample),
            .stamp = stamps_[record.tar],
            .address = {checksum(files_.base.native(), identity_), record.cells_before, record.bytes_before}};
  // The members come in the order in which the index counted them.
  const auto read = [&](const TarMember& member) {
    cell.offset = member.offset;
    cell.size = member.size;
    std::string bytes = storage.open(cell)->read_text(0, member.size);
    ++cell.address.cells_before;
    cell.address.bytes_before += member.size;
    return bytes;
  };
  Json row = naming_row(sample, [&] { return fields_of_sample(parts, cell.file, read); });
  row[kKeyField] = valid_utf8(key_of_member(parts.front().name, files_.keys));
  row[kTarField] = valid_utf8(files_.names[record.tar]);
  return row;
}

Json TarSet::row(std::uint64_t row) const { return row_from(local_storage(), row); }

Json TarSet::pick_from(const Storage& storage, std::uint64_t row, std::span<const std::string> names) const {
  return pick_among(row_from(storage, row), names);
}

}  // namespace shardwave
