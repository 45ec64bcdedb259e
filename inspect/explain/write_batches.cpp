#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/audio/samples/wav_writer.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/inspect/explain/explain.h"
#include "shardwave/inspect/explain/saved_transforms.h"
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

void write_clips(const Batch& batch, const std::string& column, const Array& samples, int rate_hz,
                 Layout layout, const fs::path& folder) {
  // With views, the crops of a slot follow each other.
  const std::size_t last = samples.shape().size() - 1;
  const Array all = with_axis_moved(samples, layout == Layout::kTimeFirst ? last - 1 : last, last);
  const std::int64_t channels = all.shape()[last - 1];
  const std::int64_t room = all.shape()[last];
  const std::span<const std::int64_t> lengths = batch[column + "_length"].values<std::int64_t>();
  const std::int64_t views = std::ssize(lengths) / batch.size;
  for (std::int64_t crop = 0; crop < std::ssize(lengths); ++crop) {
    if (lengths[crop] == 0) continue;
    const std::int64_t place = crop / views;
    write_marked_wav(
        folder / fmt::format("{}-slot-{}-row-{}{}.wav", safe_file_name(column), batch.first_slot + place,
                             batch["row"].values<std::int64_t>()[place],
                             views > 1 ? fmt::format("-view-{}", crop % views) : ""),
        {&all.values<float>()[crop * channels * room], static_cast<int>(channels), lengths[crop], room},
        rate_hz, PcmEncoding::kFloat32);
  }
}

void write_sounds(const Batch& batch, const Loader& loader, Layout layout, const fs::path& folder) {
  const std::vector<std::string>& audio = loader.audio_columns();
  for (const std::string& name : audio)
    write_clips(batch, name, cast(batch[name], DType::kFloat32), loader.sample_rate(), layout, folder);
  // Waveforms that the loader has left as arrays.
  for (const std::string& name : loader.dataset().column_names()) {
    if (!batch.arrays.contains(name + "_length") || std::ranges::count(audio, name) > 0 ||
        !is_audible(loader.dataset(), name))
      continue;
    const ArrayColumn& stored = loader.dataset().arrays(name);
    write_clips(batch, name, at_full_scale(batch[name], stored),
                static_cast<int>(stored.summary().rate.value().frames), layout, folder);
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
  if (const std::vector<std::string> foreign = foreign_transforms(options.transforms); !foreign.empty()) {
    throw UsageError({}, fmt::format("the job's batches went through its own transform '{}'", foreign[0]),
                     "make them in that program, with load_state_dict() and seek()");
  }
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
    write_sounds(batch, loader, options.layout, own);
  }
  return written;
}

}  // namespace shardwave
