#include <fmt/core.h>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/wav_writer.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/inspect/explain/explain.h"
#include "shardwave/loaders/loader.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Columns and fields may have any name.
std::string file_name_of(std::string_view name) {
  std::string safe;
  for (const char letter : name) {
    const bool is_plain = letter != '/' && letter != '%' && static_cast<unsigned char>(letter) >= ' ' &&
                          (letter != '.' || !safe.empty());
    safe += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return safe;
}

void write_clips(const Batch& batch, const std::string& column, Layout layout, int rate_hz,
                 const fs::path& folder) {
  const Array all =
      with_axis_moved(cast(batch[column], DType::kFloat32), layout == Layout::kTimeFirst ? 1 : 2, 2);
  const Shape& shape = all.shape();
  for (std::int64_t place = 0; place < batch.size; ++place) {
    const std::int64_t frames = batch[column + "_length"].values<std::int64_t>()[place];
    if (frames == 0) continue;
    const Planar clip{&all.values<float>()[place * shape[1] * shape[2]], static_cast<int>(shape[1]), frames,
                      shape[2]};
    write_wav(folder / fmt::format("{}-slot-{}-row-{}.wav", file_name_of(column), batch.first_slot + place,
                                   batch["row"].values<std::int64_t>()[place]),
              clip, rate_hz, PcmEncoding::kFloat32);
  }
}

}  // namespace

std::vector<fs::path> write_batches(const JobDescription& job, StepRange steps, const fs::path& folder) {
  const auto folder_of = [&](std::int64_t step) { return folder / fmt::format("step-{}", step); };
  for (std::int64_t step = steps.first; step < steps.end; ++step) {
    if (stamp_of(folder_of(step)))
      throw UsageError({.file = folder_of(step)}, "exists", "remove it, or name another folder");
  }
  LoaderOptions options = loader_options_of(job);
  options.prefetch_batches = 1;
  Loader loader(weighted_sources_of(job), options);
  if (!job.state.is_null()) loader.load_state_dict(job.state);
  std::vector<fs::path> written;
  for (loader.seek(steps.first); loader.step() < steps.end;) {
    const Batch batch = loader.next_endless();
    const fs::path& own = written.emplace_back(folder_of(batch.step));
    make_folders(own);
    for (const auto& [name, array] : batch.arrays) write_npy(own / (file_name_of(name) + ".npy"), array);
    if (!batch.texts.empty())
      write_atomically(real_file_system(), own / "texts.json", bytes_of(to_text(batch.texts, 2) + "\n"));
    for (const std::string& name : loader.dataset().column_names()) {
      if (batch.arrays.contains(name + "_length") &&
          dynamic_cast<const AudioColumn*>(&loader.dataset().column(name)) != nullptr)
        write_clips(batch, name, options.layout, loader.sample_rate(), own);
    }
  }
  return written;
}

}  // namespace shardwave
