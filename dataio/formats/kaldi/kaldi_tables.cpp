#include "shardwave/dataio/formats/kaldi/kaldi_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/formats/kaldi/scp_entry.h"
#include "shardwave/dataio/formats/kaldi/segment_line.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

/// The rows of each utterance, or of each speaker.
using RowsById = std::unordered_map<std::string, std::vector<std::uint64_t>>;

/// ESPnet's text_spk1, text.lc.rm.en and the like.
bool is_further_text(std::string_view name) {
  const auto starts = {"text_spk", "text.tc", "text.lc", "text.prev", "text.ctc"};
  const auto backups = {"~", ".bak", ".orig", ".tmp"};
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); }) &&
         std::ranges::none_of(backups, [&](const char* end) { return name.ends_with(end); });
}

/// Empty if the table gives no field of an utterance or a speaker.
std::string field_of_table(std::string_view name) {
  if (name == "text") return "text";
  if (is_further_text(name)) {
    std::string field = valid_utf8(name);
    std::ranges::replace(field, '.', '_');
    return field;
  }
  if (name == "utt2spk") return "speaker";
  if (name == "utt2dur") return "duration";
  if (name == "spk2utt" || !(name.starts_with("utt2") || name.starts_with("spk2"))) return "";
  const std::string_view field = name.substr(4);
  // Copies such as utt2spk.bak are not read, and no table takes the place of the row's own fields.
  const bool is_taken =
      std::string_view(" id path folder start end channel recording ").find(fmt::format(" {} ", field)) !=
      std::string_view::npos;
  return is_taken || field.find_first_of(".~") != std::string_view::npos ? "" : valid_utf8(field);
}

class KaldiReader {
 public:
  using TakeLine = std::function<void(std::string id, std::string_view rest, const Place& place)>;

  KaldiReader(const KaldiFolder& folder, LabelWriter& writer) : folder_(folder), writer_(writer) {}

  std::uint64_t write_rows(std::uint64_t row) {
    const bool has_segments = std::ranges::count(folder_.names, kKaldiSegments) > 0;
    std::unordered_map<std::string, LabelWriter::Written> recordings;
    read(kWavScp, [&](std::string id, std::string_view rest, const Place& place) {
      const ScpEntry entry = read_scp_entry(rest, place);
      Json fields{{has_segments ? "recording" : "id", id}, {"path", entry.path}};
      if (entry.channel) fields["channel"] = *entry.channel;
      if (has_segments) {
        recordings.emplace(std::move(id), write(fields, place));
      } else {
        add_row(std::move(id), write(fields, place), row++);
      }
    });
    if (!has_segments) return row;
    read(kKaldiSegments, [&](std::string id, std::string_view rest, const Place& place) {
      const Json fields = segment_in(id, rest, place);
      const std::string name = fields["recording"];
      const auto recording = recordings.find(name);
      if (recording == recordings.end()) {
        throw DataError(place, fmt::format("wav.scp has no recording '{}'", excerpt(name)),
                        "add it there, or remove this line");
      }
      add_row(std::move(id), write(fields, place), row);
      writer_.attach(recording->second, row++);
    });
    return row;
  }

  void find_rows(const std::function<std::optional<std::uint64_t>(std::string_view)>& row_of_file) {
    std::unordered_set<std::uint64_t> taken;
    read(kWavScp, [&](std::string id, std::string_view rest, const Place& place) {
      const std::optional<std::uint64_t> row = row_of_file(read_scp_entry(rest, place).path);
      utterances_[id];
      if (!row) return;
      if (!taken.insert(*row).second)
        throw DataError(place, "names a file for the second time", "name wav.scp as the source");
      const LabelWriter::Written written = write({{"id", id}}, place);
      add_row(std::move(id), written, *row);
    });
  }

  void write_labels() {
    // The speakers are known once the utterances' tables have been read.
    for (const bool is_of_speakers : {false, true}) {
      for (const std::string& name : folder_.names) {
        if (name.starts_with("spk2") == is_of_speakers && !field_of_table(name).empty())
          write_table(name, is_of_speakers ? speakers_ : utterances_);
      }
    }
  }

 private:
  LabelWriter::Written write(const Json& fields, const Place& place) {
    return writer_.write(fields, place.line.value_or(0));
  }

  void add_row(std::string id, const LabelWriter::Written& written, std::uint64_t row) {
    writer_.attach(written, row);
    utterances_[std::move(id)].push_back(row);
  }

  void read(std::string_view name, const TakeLine& take) {
    const std::string relative = folder_.prefix + std::string(name);
    Place place{.file = writer_.path_of(relative)};
    writer_.start_file(relative, existing_stamp(place.file));
    std::unordered_map<std::uint64_t, std::uint64_t> first_lines;
    for_each_line(open_file(place.file), [&](std::string_view line, std::uint64_t number) {
      place.line = number;
      const std::vector<std::string_view> cells = cells_of(line, kBlanks, 2);
      if (const auto [first, is_new] = first_lines.emplace(checksum(cells[0]), number); !is_new) {
        throw DataError(place, fmt::format("'{}' is in line {} too", excerpt(cells[0]), first->second),
                        "give each line an id of its own");
      }
      take(std::string(cells[0]), cells.size() > 1 ? cells[1] : "", place);
    });
  }

  void write_table(const std::string& name, const RowsById& rows_by_id) {
    const std::string field = field_of_table(name);
    std::uint64_t strays = 0;
    std::string first_stray;
    read(name, [&](const std::string& id, std::string_view rest, const Place& place) {
      const auto found = rows_by_id.find(id);
      if (found == rows_by_id.end()) {
        if (strays++ == 0) first_stray = id;
        return;
      }
      const Json value = field == "duration" ? Json(seconds_in_cell(rest, place)) : Json(rest);
      const LabelWriter::Written written = write({{field, value}}, place);
      for (const std::uint64_t row : found->second) writer_.attach(written, row);
      if (field != "speaker") return;
      std::vector<std::uint64_t>& spoken = speakers_[std::string(rest)];
      spoken.insert(spoken.end(), found->second.begin(), found->second.end());
    });
    if (strays == 0 || name.starts_with("spk2")) return;
    writer_.warn(fmt::format("{}{} has {} without audio, such as '{}'", folder_.prefix, name,
                             counted(strays, "utterance"), excerpt(first_stray)));
  }

  const KaldiFolder& folder_;
  LabelWriter& writer_;
  RowsById utterances_;
  RowsById speakers_;
};

}  // namespace

bool is_kaldi_table(std::string_view name) {
  return name == kWavScp || name == kKaldiSegments || !field_of_table(name).empty();
}

bool is_unread_kaldi_table(std::string_view name) {
  const std::string_view kind = name.substr(name.rfind('.') + 1);
  if (kind == "scp") return name != kWavScp && name != "feats.scp" && name != "cmvn.scp" && name != "vad.scp";
  return kind == "rttm" || kind == "stm" || kind == "ctm" || name == "text.txt" || name == "segments.txt";
}

void KaldiFolder::add(std::string_view name) {
  if (is_kaldi_table(name)) names.emplace_back(name);
  if (is_unread_kaldi_table(name)) unread.emplace_back(name);
}

std::uint64_t write_kaldi_rows(const KaldiFolder& folder, LabelWriter& writer, std::uint64_t first_row) {
  KaldiReader reader(folder, writer);
  const std::uint64_t end = reader.write_rows(first_row);
  reader.write_labels();
  return end;
}

void write_kaldi_labels(const KaldiFolder& folder, LabelWriter& writer,
                        const std::function<std::optional<std::uint64_t>(std::string_view)>& row_of_file) {
  KaldiReader reader(folder, writer);
  reader.find_rows(row_of_file);
  reader.write_labels();
}

}  // namespace shardwave
