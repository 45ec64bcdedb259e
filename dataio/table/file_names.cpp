#include "shardwave/dataio/table/file_names.h"

#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

constexpr std::string_view kAudioSuffixes =
    " aac ac3 aif aifc aiff amr ape au caf eac3 flac m4a m4b mka mp2 mp3 oga ogg opus rf64 snd sph spx tta"
    " voc w64 wav wave weba webm wma wv ";
/// What commonly lies among audio. Files of any other name are tried by their content.
constexpr std::string_view kOtherSuffixes =
    " avif bin bmp ckpt csv cue gif gz h5 hdf5 heic heif html jpeg jpg json jsonl lab log lrc m3u mat md mid"
    " midi npy npz parquet pdf pkl png pt py safetensors sh shard tar textgrid tgz tif tiff tsv txt webp xml"
    " yaml yml zip ";
constexpr std::string_view kVideoSuffixes = " 3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mxf ogv wmv ";

bool has_suffix_among(std::string_view name, std::string_view suffixes) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos || name.find(' ', dot) != std::string_view::npos) return false;
  return suffixes.find(" " + lower_case(name.substr(dot + 1)) + " ") != std::string_view::npos;
}

}  // namespace

std::optional<FolderContent> content_by_name(std::string_view name) {
  if (has_audio_suffix(name)) return FolderContent::kAudio;
  if (has_tar_suffix(name)) return FolderContent::kTars;
  if (has_array_suffix(name)) return FolderContent::kArrays;
  if (has_suffix_among(name, " txt ")) return FolderContent::kText;
  if (has_suffix_among(name, kOtherSuffixes)) return FolderContent::kNothing;
  return std::nullopt;
}

bool is_clutter(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

bool has_audio_suffix(std::string_view name) { return has_suffix_among(name, kAudioSuffixes); }

bool has_array_suffix(std::string_view name) { return has_suffix_among(name, " npy npz pt pth "); }

bool has_tar_suffix(std::string_view name) {
  if (has_suffix_among(name, " bz2 gz lz4 xz zst ")) name = name.substr(0, name.rfind('.'));
  return has_suffix_among(name, " tar tbz2 tgz txz ");
}

bool has_video_suffix(std::string_view name) { return has_suffix_among(name, kVideoSuffixes); }

}  // namespace shardwave
