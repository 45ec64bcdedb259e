#include "shardwave/dataio/formats/folder/side_labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/columns/text_files.h"
#include "shardwave/dataio/core/human.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/formats/folder/clip_finder.h"
#include "shardwave/dataio/formats/folder/side_documents.h"
#include "shardwave/dataio/formats/folder/side_tables.h"
#include "shardwave/dataio/formats/folder/speaker_tables.h"
#include "shardwave/dataio/formats/kaldi/kaldi_source.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

struct FetchedFile {
  FileStamp stamp;
  ByteSourcePtr bytes;
};

std::string fault_in(std::string_view path, const DataError& fault) {
  const std::optional<std::uint64_t> line = fault.place().line;
  return fmt::format("{}{}: {}; {}", path, line ? fmt::format(":{}", *line) : "", fault.finding(),
                     fault.remedy());
}

class SideReader {
 public:
  SideReader(const FolderPaths& paths, LabelWriter& writer, const Observer& observer)
      : paths_(paths), writer_(writer), observer_(observer) {}

  void write_tables(std::vector<SideFiles::Table> tables) {
    if (tables.empty()) return;
    const ClipFinder clips(paths_.files, paths_.rows);
    for (const KaldiFolder& folder : kaldi_folders_among(paths_.sides)) {
      if (std::ranges::count(folder.names, kKaldiSegments) == 0) write_kaldi(folder, clips);
    }
    std::erase_if(tables, [&](const SideFiles::Table& table) {
      const auto [first, end] = clips.rows_below(folder_of(paths_.sides[table.side]));
      return table.kind == SideTable::kKaldi || first == end;
    });
    fetch_each(tables, [&](const SideFiles::Table& table, const ByteSourcePtr& file) {
      write_table(table.kind, paths_.sides[table.side], file, clips);
    });
  }

  void write_sidecars(const std::vector<SideFiles::Sidecar>& sidecars) {
    std::uint64_t faults = 0;
    std::string first_fault;
    fetch_each(sidecars, [&](const SideFiles::Sidecar& sidecar, const ByteSourcePtr& file) {
      try {
        // Outside of the braces, where GCC 12 mishandles an exception.
        const std::string text = sidecar.field.empty() ? "" : read_whole_text(file);
        const Json fields =
            sidecar.field.empty() ? read_side_document(file) : as_labels({{sidecar.field, text}});
        writer_.attach(writer_.write(fields, 0), sidecar.row);
      } catch (const DataError& fault) {
        writer_.attach(writer_.write_fault(fault), sidecar.row);
        if (faults++ == 0) first_fault = fault_in(paths_.sides[sidecar.side], fault);
      }
    });
    if (faults > 0)
      writer_.warn(
          fmt::format("the labels of {} cannot be read, as in {}", counted(faults, "row"), first_fault));
  }

 private:
  /// Small files are read many at once, since each may take a request.
  template <class Item, class Take>
  void fetch_each(const std::vector<Item>& items, const Take& take) {
    constexpr std::size_t kFilesAtOnce = 1024;
    for (std::size_t first = 0; first < items.size(); first += kFilesAtOnce) {
      std::vector<FetchedFile> files(std::min(kFilesAtOnce, items.size() - first));
      for_each_waiting(files.size(), [&](std::uint64_t i) { files[i] = fetch(items[first + i].side); });
      for (std::size_t i = 0; i < files.size(); ++i) {
        const std::string_view path = paths_.sides[items[first + i].side];
        writer_.start_file(path, files[i].stamp);
        take(items[first + i], files[i].bytes ? files[i].bytes : open_file(writer_.path_of(path)));
      }
      observer_.progress({"reading labels", "files", first + files.size(), items.size()});
    }
  }

  FetchedFile fetch(std::uint64_t side) const {
    constexpr std::uint64_t kSmallBytes = 1U << 17U;
    const std::string path = writer_.path_of(paths_.sides[side]);
    const FileStamp stamp = existing_stamp(path);
    if (stamp.size > kSmallBytes) return {stamp, nullptr};
    return {stamp, in_memory(path, open_file(path)->read_text(0, kSmallBytes))};
  }

  void write_table(SideTable kind, std::string_view path, const ByteSourcePtr& file,
                   const ClipFinder& clips) {
    try {
      if (kind == SideTable::kSpeakers) {
        write_speakers(path, file, clips, writer_);
      } else if (kind == SideTable::kMetadata) {
        write_metadata(path, file, clips, writer_);
      } else {
        write_transcripts(path, file, kind == SideTable::kTwoTranscripts, clips, writer_);
      }
    } catch (const DataError& fault) {
      writer_.warn(fault_in(path, fault));
      // The transcripts are of use without what is known of their speakers.
      if (kind != SideTable::kSpeakers) spoil_rows(clips.rows_below(folder_of(path)), fault);
    }
  }

  void spoil_rows(std::pair<std::uint64_t, std::uint64_t> rows, const DataError& fault) {
    const LabelWriter::Written written = writer_.write_fault(fault);
    for (std::uint64_t row = rows.first; row < rows.second; ++row) writer_.attach(written, row);
  }

  void write_kaldi(const KaldiFolder& folder, const ClipFinder& clips) {
    std::uint64_t strays = 0;
    const auto row_of_file = [&](std::string_view path) -> std::optional<std::uint64_t> {
      // The paths start somewhere above the source, so their longest ending that is a file counts.
      for (std::size_t start = 0; start != std::string_view::npos; start = path.find('/', start + 1)) {
        const std::string_view ending = path.substr(start + (path.substr(start).starts_with('/') ? 1 : 0));
        const ClipFinder::Clip* clip = clips.at(folder.prefix + std::string(ending));
        if (clip == nullptr) clip = clips.at(ending);
        if (clip != nullptr) return clip->row;
      }
      ++strays;
      return std::nullopt;
    };
    try {
      write_kaldi_labels(folder, writer_, row_of_file);
    } catch (const DataError& fault) {
      writer_.warn(fault_in(folder.prefix + file_name_of(fault.place().file), fault));
      spoil_rows(clips.rows_below(folder.prefix), fault);
    }
    if (strays == 0) return;
    writer_.warn(fmt::format("{}wav.scp names {} outside this folder; name it as the source to get those",
                             folder.prefix, counted(strays, "file")));
  }

  const FolderPaths& paths_;
  LabelWriter& writer_;
  const Observer& observer_;
};

}  // namespace

void write_side_labels(const FolderPaths& paths, LabelWriter& writer, const Observer& observer) {
  const SideFiles found = match_side_files(paths.rows, paths.sides, paths.rows_are_folders);
  SideReader reader(paths, writer, observer);
  reader.write_tables(found.tables);
  reader.write_sidecars(found.sidecars);
}

}  // namespace shardwave
