#include "shardwave/trainer/infer/sample_writer.h"

#include <fmt/core.h>

#include <utility>

#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/formats/hdf5/hdf5_envelope.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {

namespace {

constexpr const char* kSamplesIndexName = "samples.jsonl";

}  // namespace

SampleWriter::SampleWriter(const SamplingJob& job) : job_(job) {
  if (job.guard != nullptr) job.guard->check_folder(job.folder);
  checked(kSamplesIndexName, R"({"version":1,"number":0,"files":)");
  make_folders(job.folder);
}

std::filesystem::path SampleWriter::checked(const std::string& name, std::string_view signature) const {
  std::filesystem::path file = job_.folder / name;
  if (job_.guard != nullptr) job_.guard->check(file, signature);
  return file;
}

void SampleWriter::add(std::vector<Artifact> artifacts, const std::vector<Json>& origins) {
  const std::int64_t first = count();
  for (const Json& origin : origins) {
    Json line{{"version", 1}, {"number", count()}, {"files", Json::array()}};
    line.update(origin);
    lines_.push_back(std::move(line));
  }
  for (Artifact& artifact : artifacts) {
    artifact.item += first;
    if (artifact.kind == Artifact::Kind::kUnsaved) {
      unsaved_.push_back(std::move(artifact));
    } else if (artifact.kind == Artifact::Kind::kStacked) {
      stacks_[artifact.name].push_back(artifact);
    } else {
      write(artifact);
    }
  }
}

Samples SampleWriter::finish(const Recipe& recipe) {
  for (const auto& [name, rows] : stacks_) write_stack(checked(name + ".h5"), rows);
  std::string index;
  for (const Json& line : lines_) index += to_text(line) + "\n";
  write_atomically(real_file_system(), job_.folder / kSamplesIndexName, bytes_of(index));
  return {.count = count(), .files = files_, .scores = unsaved_.empty() ? Metrics() : recipe.score(unsaved_)};
}

void SampleWriter::write(const Artifact& artifact) {
  const bool is_sound = artifact.kind == Artifact::Kind::kSound;
  const std::string stem = fmt::format("{}-{}", artifact.item, artifact.name);
  const std::filesystem::path& file = files_.emplace_back(checked(stem + (is_sound ? ".wav" : ".npy")));
  lines_.at(static_cast<std::size_t>(artifact.item))["files"].push_back(file.filename());
  const Array array = array_of(artifact.values);
  if (!is_sound) {
    write_npy(file, array);
    return;
  }
  const Planar sound{array.values<float>().data(), static_cast<int>(array.shape()[0]), array.shape()[1]};
  write_marked_wav(file, sound, artifact.sample_rate_hz, unclipped_encoding(sound));
  if (job_.listener) job_.listener(stem, array, artifact.sample_rate_hz);
}

void SampleWriter::write_stack(const std::filesystem::path& path, const std::vector<Artifact>& rows) {
  Shape shape = rows.front().values.sizes().vec();
  shape.insert(shape.begin(), std::ssize(rows));
  const int rate_hz = rows.front().sample_rate_hz;
  const Hdf5Envelope envelope = hdf5_envelope("data", DType::kFloat32, shape,
                                              rate_hz > 0 ? std::optional<double>(rate_hz) : std::nullopt,
                                              partial_path(path.string() + ".layout"));
  AtomicFile file(real_file_system(), files_.emplace_back(path));
  file.append(bytes_of(envelope.head));
  for (const Artifact& row : rows) file.append(array_of(row.values).bytes());
  file.append(bytes_of(envelope.tail));
  file.append(bytes_of(kHdf5ResultMark));
  file.commit();
}

}  // namespace shardwave
