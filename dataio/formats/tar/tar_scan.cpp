#include "shardwave/dataio/formats/tar/tar_scan.h"

#include <fmt/core.h>

#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/metas/row_syntax.h"

namespace shardwave {

TarScan scan_tar(const ByteSource& tar, MemberKeys keys) {
  TarScan scan{.grouped = group_members(list_tar(tar), keys)};
  RunningChecksum identity;
  FieldTally tally;
  const auto read = [&](const TarMember& member) {
    std::string bytes = tar.read_text(member.offset, member.size);
    identity.add(bytes_of(bytes));
    return bytes;
  };
  for (const TarSample& sample : scan.grouped.samples) {
    for (const TarMember& member : sample) {
      identity.add(bytes_of(member.name));
      identity.add(record_bytes(std::array{member.offset, member.size}));
    }
    Json fields = Json::object();
    try {
      fields = fields_of_sample(sample, tar.name(), read);
    } catch (const DataError& fault) {
      scan.bad_fields.add(fmt::format("{}: {}", key_of_member(sample.front().name), fault.finding()));
    }
    tally.start_row();
    for (const auto& [name, value] : fields.items()) tally.add(name, !value.is_null());
  }
  scan.fields = tally.fields();
  scan.identity = identity.value();
  return scan;
}

std::string pack_tar_scan(const TarScan& scan) {
  std::string packed;
  pack(packed, scan.identity);
  for (const TarOddity* oddity : oddities_of(scan)) {
    pack(packed, oddity->count);
    pack_text(packed, oddity->first);
  }
  pack<std::uint64_t>(packed, scan.fields.size());
  for (const FieldSummary& field : scan.fields) {
    pack_text(packed, field.name);
    pack(packed, field.filled);
  }
  for (const TarSample& sample : scan.grouped.samples) {
    pack<std::uint64_t>(packed, sample.size());
    for (const TarMember& member : sample) {
      pack_text(packed, member.name);
      pack(packed, member.offset);
      pack(packed, member.size);
      pack(packed, member.fault);
    }
  }
  return packed;
}

TarScan unpack_tar_scan(std::string_view packed) {
  Unpacker in(packed, {}, "the journal");
  TarScan scan{.identity = in.take<std::uint64_t>()};
  for (TarOddity* oddity : oddities_of(scan))
    *oddity = {in.take<std::uint64_t>(), std::string(in.take_text())};
  for (auto left = in.take<std::uint64_t>(); left > 0; --left)
    scan.fields.push_back({std::string(in.take_text()), in.take<std::uint64_t>()});
  while (!in.rest().empty()) {
    TarSample& sample = scan.grouped.samples.emplace_back();
    for (auto left = in.take<std::uint64_t>(); left > 0; --left) {
      sample.push_back({std::string(in.take_text()), in.take<std::uint64_t>(), in.take<std::uint64_t>(),
                        in.take<TarMember::Fault>()});
    }
  }
  return scan;
}

Json TarSummary::stored() const {
  Json json{{"fields", Json::array()}, {"columns", Json::array()}, {"warnings", Json::array()}};
  for (const FieldSummary& field : fields) json["fields"].push_back(Json::array({field.name, field.filled}));
  for (const MemberColumn& column : columns)
    json["columns"].push_back(Json::array({column.name, column.kind, column.suffix, column.first_sample}));
  for (const std::string& warning : warnings) json["warnings"].push_back(valid_utf8(warning));
  return json;
}

TarSummary TarSummary::from(const Json& stored) {
  TarSummary summary{.warnings = stored.at("warnings")};
  for (const Json& field : stored.at("fields")) summary.fields.push_back({field.at(0), field.at(1)});
  for (const Json& column : stored.at("columns"))
    summary.columns.push_back({column.at(0), column.at(1), column.at(2), column.at(3)});
  return summary;
}

}  // namespace shardwave
