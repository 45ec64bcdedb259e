#include "shardwave/trainer/coding/decode.h"

#include <fmt/core.h>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/shards/split_writer.h"
#include "shardwave/trainer/coding/clips.h"
#include "shardwave/trainer/coding/trained_codec.h"
#include "shardwave/trainer/infer/trained_model.h"
#include "shardwave/trainer/recipes/shared/column_checks.h"
#include "shardwave/trainer/step/computing.h"

namespace shardwave {
namespace {

namespace stdfs = std::filesystem;

/// From the means of a VAE's latents, so that it is the same each time.
at::Tensor reconstruct(const TrainedCodec& codec, const AudioColumn& audio, std::uint64_t row) {
  const ClipReader clip(audio, row, codec.sample_rate_hz(), codec.channels());
  const at::Tensor sound = codec.latent_dim() > 0
                               ? codec.decode(codec.encode(clip.samples(), tensors_from(clip)).mean)
                               : codec.decode_codes(codec.encode_codes(clip.samples(), tensors_from(clip)));
  return sound.slice(2, 0, clip.samples());
}

at::Tensor decode_column(const TrainedCodec& codec, const Dataset& dataset, const DecodeJob& job,
                         std::uint64_t row) {
  const std::string& name = job.column;
  const std::optional<Rate> rate = column_of_frames(dataset, name).summary().rate;
  const double own_hz = codec.frame_rate_hz();
  if (rate && !is_same_rate(rate->hz(), own_hz)) {
    throw UsageError(
        {.file = dataset.source()},
        fmt::format("the column '{}' has {:g} frames a second, but the codec {:g}", name, rate->hz(), own_hz),
        "name the codec that made it");
  }
  const at::Tensor values = tensor_of(read_frames(dataset, name, row)).t().unsqueeze(0);
  return values.is_floating_point() ? codec.decode(values)
                                    : codec.decode_codes(values.slice(1, 0, job.codebooks));
}

void check_codebooks(const Dataset& dataset, const DecodeJob& job) {
  const ArrayColumn& codes = column_of_frames(dataset, job.column);
  if (!is_floating(codes.summary().dtype.value()) && job.codebooks <= frame_width(codes)) return;
  throw UsageError(
      {.file = dataset.source()},
      fmt::format("the column '{}' does not hold {} codebooks", job.column, job.codebooks.value()),
      "leave out " + option("codebooks"));
}

/// `end` is the row after the last.
stdfs::path file_for(const DecodeJob& job, std::uint64_t row, std::uint64_t end) {
  if (lower_case(job.out.extension().native()) == ".wav") {
    if (end - job.first_row == 1) return job.out;
    throw UsageError({.file = job.out}, "is one file for several rows", "name a folder");
  }
  if (job.input) return job.out / (stdfs::path(*job.input).stem().native() + "-reconstruction.wav");
  return job.out / fmt::format("{}-{}.wav", row, file_stem_of({job.column}, 0));
}

std::vector<stdfs::path> decode_with(const TrainedCodec& codec, const DecodeJob& job, OutputGuard guard) {
  if (job.input && stdfs::is_directory(*job.input))
    throw UsageError({.file = *job.input}, "is a folder", "name one audio file, or use " + option("source"));
  const Dataset dataset(job.input ? *job.input : job.source.value(), job.open);
  if (job.first_row >= dataset.rows()) {
    throw UsageError(
        {.file = dataset.source()},
        fmt::format("has no row {} among the {} of '{}'", job.first_row, dataset.rows(), dataset.split()),
        "rows count from 0");
  }
  const auto* audio = dataset.column(job.column).as_audio();
  if (const auto* arrays = dataset.column(job.column).as_arrays()) {
    if (const std::optional<Maker> maker = Maker::in(arrays->summary().made_by, kCodecRole))
      codec.require_to_decode(*maker);
  }
  if (job.codebooks) check_codebooks(dataset, job);
  const std::uint64_t end = job.first_row + std::min(job.rows, dataset.rows() - job.first_row);
  std::vector<stdfs::path> files;
  guard.protect(dataset.source(), job.open);
  for (std::uint64_t row = job.first_row; row < end; ++row) {
    guard.check(files.emplace_back(file_for(job, row, end)));
    if (row == job.first_row) guard.check_folder(files.back());
  }
  for (std::uint64_t row = job.first_row; row < end; ++row) {
    const stdfs::path& file = files[row - job.first_row];
    const at::Tensor sound = naming_row(row, [&] {
      return (audio != nullptr ? reconstruct(codec, *audio, row) : decode_column(codec, dataset, job, row))
          .contiguous();
    });
    if (file.has_parent_path()) make_folders(file.parent_path());
    const Planar samples{sound.data_ptr<float>(), codec.channels(), sound.size(2)};
    write_marked_wav(file, samples, codec.sample_rate_hz(), unclipped_encoding(samples));
    job.open.observer.progress({"decoding", "rows", row + 1 - job.first_row, end - job.first_row});
  }
  return files;
}

}  // namespace

bool is_published_codec(const stdfs::path& path) {
  if (ModelName{.text = path}.is_pretrained()) return true;
  std::error_code unreadable;
  if (!stdfs::is_regular_file(path, unreadable)) return false;
  const ByteSourcePtr file = open_file(path);
  return is_array_file(file->read_text(0, std::min<std::uint64_t>(file->size(), 64)));
}

std::vector<stdfs::path> decode_to_wav(const TrainedModel& codec, const DecodeJob& job) {
  OutputGuard guard = job.guard;
  codec.protect_in(guard);
  return computing([&] { return decode_with(TrainedCodec(codec), job, guard); });
}

std::vector<stdfs::path> decode_to_wav(const stdfs::path& codec, const DecodeJob& job) {
  return computing([&] { return decode_with(TrainedCodec(codec), job, job.guard); });
}

}  // namespace shardwave
