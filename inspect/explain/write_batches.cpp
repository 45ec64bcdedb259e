#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/inspect/explain/explain.h"
#include "shardwave/inspect/rows/sound.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/loaders/rows/used_column.h"

namespace shardwave {
namespace {

namespace fs = std::filesystem;

/// Columns and fields may have any name.
std::string safe_file_name(std::string_view name) {
  std::string safe;
  for (const char letter : name) {
    const bool is_plain = letter != '/' && letter != '%' && static_cast<unsigned char>(letter) >= ' ' &&
                          (letter != '.' || !safe.empty());
    safe += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return safe;
}

bool has_audio(const Batch& batch, const Dataset& dataset) {
  return std::ranges::any_of(dataset.column_names(), [&](const std::string& name) {
    return batch.arrays.contains(name + "_length") && dataset.column(name).as_audio() != nullptr;
  });
}

void write_clips(const Batch& batch, const Loader& loader, const std::string& column, Layout layout,
                 const fs::path& folder) {
  const Column& stored = loader.dataset().column(column);
  const auto* waveforms = stored.as_arrays();
  // The loader converts a waveform only where there is no audio.
  const bool is_converted =
      waveforms == nullptr || (loader.sample_rate() > 0 && !has_audio(batch, loader.dataset()));
  const int rate_hz =
      is_converted ? loader.sample_rate() : static_cast<int>(waveforms->summary().rate.value().frames);
  const Array all =
      with_axis_moved(at_full_scale(batch[column], stored), layout == Layout::kTimeFirst ? 1 : 2, 2);
  const Shape& shape = all.shape();
  for (std::int64_t place = 0; place < batch.size; ++place) {
    const std::int64_t frames = batch[column + "_length"].values<std::int64_t>()[place];
    if (frames == 0) continue;
    const Planar clip{&all.values<float>()[place * shape[1] * shape[2]], static_cast<int>(shape[1]), frames,
                      shape[2]};
    write_marked_wav(
        folder / fmt::format("{}-slot-{}-row-{}.wav", safe_file_name(column), batch.first_slot + place,
                             batch["row"].values<std::int64_t>()[place]),
        clip, rate_hz, PcmEncoding::kFloat32);
  }
}

void warn_of_other_rows(const Batch& batch, const Substitutions::mapped_type& logged,
                        const Observer& observer) {
  const auto warn = [&](std::int64_t slot, std::uint64_t row, const char* change) {
    observer.warn(
        fmt::format("slot {} of step {} is not as the job had it: row {} {}", slot, batch.step, row, change));
  };
  std::set<std::pair<std::int64_t, std::uint64_t>> bad_now;
  for (const BadRow& bad : batch.bad_rows) {
    bad_now.emplace(bad.slot, bad.row);
    if (!logged.contains({bad.slot, bad.row}))
      warn(bad.slot, bad.row, "is bad now, but the log does not list it");
  }
  for (const auto& [key, line] : logged) {
    const auto [slot, row] = key;
    if (slot >= batch.first_slot && slot < batch.first_slot + batch.size && !bad_now.contains(key))
      warn(slot, row, "was substituted then, and can be read now");
  }
}

}  // namespace

std::vector<fs::path> write_batches(const JobDescription& job, StepRange steps, const fs::path& folder) {
  const auto folder_of = [&](std::int64_t step) { return folder / fmt::format("step-{}", step); };
  for (std::int64_t step = steps.first; step < steps.end; ++step) {
    if (stamp_of(folder_of(step)))
      throw UsageError({.file = folder_of(step)}, "exists", "remove it, or name another folder");
  }
  LoaderOptions options = with_whole_texts(job.sources.front().dataset, loader_options_of(job));
  options.prefetch_batches = 1;
  Loader loader(weighted_sources_of(job), options);
  if (!job.state.is_null()) loader.load_state_dict(job.state, {.new_data = job.new_data});
  Substitutions logged = substitutions_in(job, steps);
  std::vector<fs::path> written;
  for (loader.seek(steps.first); loader.step() < steps.end;) {
    const Batch batch = loader.next_endless();
    if (!job.bad_row_log.empty()) warn_of_other_rows(batch, logged[batch.step], job.observer);
    const fs::path& own = written.emplace_back(folder_of(batch.step));
    make_folders(own);
    for (const auto& [name, array] : batch.arrays) write_npy(own / (safe_file_name(name) + ".npy"), array);
    if (!batch.texts.empty())
      write_atomically(real_file_system(), own / "texts.json", bytes_of(to_text(batch.texts, 2) + "\n"));
    for (const std::string& name : loader.dataset().column_names()) {
      if (batch.arrays.contains(name + "_length") && is_audible(loader.dataset(), name))
        write_clips(batch, loader, name, options.layout, own);
    }
  }
  return written;
}

}  // namespace shardwave
