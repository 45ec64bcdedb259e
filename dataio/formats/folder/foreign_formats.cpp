#include "shardwave/dataio/formats/folder/foreign_formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>

#include "shardwave/dataio/audio/glance.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/table/file_names.h"

namespace shardwave {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExportRows =
    "write its audio to files and its other fields to a jsonl or CSV manifest, and name that";
constexpr std::string_view kExportArrays = "save its arrays as .npy or HDF5, and name that";
constexpr std::string_view kUnpack = "unpack it, and name what it held";
constexpr std::string_view kExportTimes =
    "write a jsonl or CSV manifest with the fields path, start and end, and name that";
constexpr std::string_view kNameWavScp = "name the wav.scp that goes with it, or its folder";
constexpr std::string_view kNameData = "name the audio, or a manifest that lists it";

struct KnownFormat {
  ForeignFormat format;
  /// Empty if it has none.
  std::string_view magic;
  /// Suffixes with their dots, and whole names, each between blanks.
  std::string_view names;
};

constexpr auto kKnownFormats = std::to_array<KnownFormat>({
    {{"a Git LFS pointer", "run `git lfs pull` to get the data"}, "version https://git-lfs", ""},
    {{"a Feather (Arrow) file", kExportRows}, "FEA1", " .feather "},
    {{"an ORC file", kExportRows}, "", " .orc "},
    {{"an Avro file", kExportRows}, "Obj\x01", " .avro "},
    {{"a Lance file", kExportRows}, "", " .lance "},
    {{"a TFRecord file", kExportRows}, "", " .tfrecord .tfrecords .tfrec "},
    {{"an ArrayRecord file", kExportRows}, "", " .array_record "},
    {{"a Mosaic MDS shard", kExportRows}, "", " .mds "},
    {{"an SQLite database", kExportRows}, "SQLite format 3", " .sqlite .sqlite3 "},
    {{"an LMDB database", kExportRows}, "", " .mdb .lmdb "},
    {{"a Python pickle", kExportRows}, "", " .pkl .pickle .joblib "},
    {{"an Excel workbook", "save it as CSV, and name that"}, "", " .xlsx .xlsm .xls "},
    {{"an OpenDocument spreadsheet", "save it as CSV, and name that"}, "", " .ods "},
    {{"a safetensors file", kExportArrays}, "", " .safetensors "},
    {{"a MATLAB file", kExportArrays}, "MATLAB 5.0", " .mat "},
    {{"a classic netCDF file", kExportArrays}, "CDF\x01", " .nc "},
    {{"an HDF4 file", "convert it with h4toh5"}, "\x0e\x03\x13\x01", " .h4 .hdf4 "},
    {{"a Zarr array", kExportArrays}, "", " .zarr "},
    {{"a miniSEED file", kExportArrays}, "", " .mseed .miniseed "},
    {{"a SAC file", kExportArrays}, "", " .sac "},
    {{"an EDF file", kExportArrays}, "", " .edf .bdf "},
    {{"a Kaldi archive (ark)", kExportArrays}, "", " .ark "},
    {{"a Kaldi segments file", kNameWavScp, true}, "", " segments "},
    {{"a Kaldi script file (scp)", kNameWavScp, true}, "", " .scp "},
    {{"a Kaldi table", kNameWavScp, true}, "", " utt2spk spk2utt utt2dur reco2dur text "},
    {{"an RTTM file", kExportTimes, true}, "", " .rttm "},
    {{"a CTM file", kExportTimes, true}, "", " .ctm "},
    {{"an STM file", kExportTimes, true}, "", " .stm "},
    {{"a file of labels (lab)", kExportTimes, true}, "", " .lab "},
    {{"a Praat TextGrid", kExportTimes}, "File type = \"ooTextFile", " .textgrid "},
    {{"an ELAN file", kExportTimes}, "", " .eaf "},
    {{"a JAMS file", kExportTimes}, "", " .jams "},
    {{"a SubRip (SRT) subtitle file", kExportTimes}, "", " .srt "},
    {{"a WebVTT subtitle file", kExportTimes}, "WEBVTT", " .vtt "},
    {{"a cue sheet", kExportTimes}, "", " .cue "},
    {{"an M3U playlist", kNameData, true}, "#EXTM3U", " .m3u .m3u8 "},
    {{"a MIDI file", "render it to audio first"}, "MThd", " .mid .midi "},
    {{"a YAML file", kNameData, true}, "", " .yaml .yml "},
    {{"an XML file", kNameData}, "<?xml", " .xml "},
    {{"an HTML page", kNameData}, "<!DOCTYPE html", " .html .htm "},
    {{"a PDF file", kNameData}, "%PDF-", " .pdf "},
    {{"a PNG image", kNameData}, "\x89PNG", " .png "},
    {{"a JPEG image", kNameData}, "", " .jpg .jpeg "},
    {{"a 7z archive", kUnpack}, "7z\xbc\xaf\x27\x1c", " .7z "},
    {{"a RAR archive", kUnpack}, "Rar!\x1a\x07", " .rar "},
    {{"compressed by zstd", kUnpack}, "\x28\xb5\x2f\xfd", " .zst .zstd "},
    {{"compressed by xz", kUnpack}, "\xfd\x37zXZ\0"sv, " .xz "},
    {{"compressed by bzip2", kUnpack}, "BZh9", " .bz2 "},
    {{"compressed by LZ4", kUnpack}, "\x04\x22\x4d\x18", " .lz4 "},
    {{"compressed by gzip", kUnpack, true, true}, "", " .gz "},
    {{"plain text that is no table", kNameData, true, true}, "", " .txt .md "},
});

/// The last suffix, or the name if it has none. TensorFlow numbers its shards after the suffix.
std::string telling_part(std::string_view path) {
  const std::filesystem::path name = lower_case(std::filesystem::path(path).filename().native());
  const std::string part = name.has_extension() ? name.extension() : name;
  return part.find("-of-") == std::string::npos ? part : part.substr(0, part.find('-'));
}

bool holds_audio_or_arrays(const Candidate& file) {
  if (has_array_suffix(file.path) || file.head.starts_with("\x93NUMPY")) return true;
  try {
    return looks_like_audio(open_file(file.path));
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

std::optional<ForeignFormat> foreign_format_of(std::string_view path, std::string_view head) {
  const auto* found = std::ranges::find_if(kKnownFormats, [&](const KnownFormat& known) {
    return !known.magic.empty() && head.starts_with(known.magic);
  });
  if (const std::string part = telling_part(path);
      found == kKnownFormats.end() && part.find(' ') == std::string::npos) {
    found = std::ranges::find_if(kKnownFormats, [word = ' ' + part + ' '](const KnownFormat& known) {
      return known.names.find(word) != std::string_view::npos;
    });
  }
  return found == kKnownFormats.end() ? std::nullopt : std::optional(found->format);
}

void refuse_foreign_format(const Candidate& file, bool may_be_table) {
  const std::optional<ForeignFormat> format = foreign_format_of(file.path, file.head);
  // A file that is named as audio is a row, however faulty.
  if (file.kind != EntryKind::kFile || !format || (may_be_table && format->may_be_table) ||
      has_audio_suffix(file.path) || holds_audio_or_arrays(file)) {
    return;
  }
  throw DataError({.file = file.path}, fmt::format("is {}, which shardwave does not open", format->name),
                  std::string(format->remedy));
}

}  // namespace shardwave
