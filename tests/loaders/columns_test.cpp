#include <gmock/gmock.h>

#include <cmath>

#include "shardwave/dataio/arrays/npy_writer.h"
#include "shardwave/dataio/formats/hdf5/hdf5_envelope.h"
#include "shardwave/loaders/loader.h"
#include "shardwave/sharder/prepare/prepare.h"
#include "support/clips.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/watched_storage.h"

namespace shardwave::test {
namespace {

using testing::HasSubstr;

constexpr std::int64_t kColumnRows = 9;

/// Rows of 20 s in every kind of storage. Each value is its row's number times 100, plus its time in seconds.
class ColumnsTest : public testing::Test {
 protected:
  ColumnsTest() {
    write_file(temp / "vae.bin", ramps(25));
    write_file(temp / "codes.npy", npy_header(DType::kFloat32, {kColumnRows, 200}) + ramps(10));
    const Hdf5Envelope envelope =
        hdf5_envelope("data", DType::kFloat32, {kColumnRows, 40'000}, 2000, temp / "hollow");
    write_file(temp / "waves.h5", envelope.head + ramps(2000) + envelope.tail);
    std::string metas;
    for (std::int64_t row = 0; row < kColumnRows; ++row) {
      const std::string stem = temp / std::to_string(row);
      save_wav(stem + ".wav", {{160'000, 8000, 1}, ramp(row, 8000)}, PcmEncoding::kFloat32);
      write_file(stem + ".npy",
                 npy_header(DType::kFloat32, {1000}) +
                     std::string(text_of(std::as_bytes(std::span<const float>(ramp(row, 50))))));
      metas += row == 0 ? "{\"frames\": 30}\n" : "{\"frames\": 500}\n";
    }
    write_file(temp / "metas.jsonl", metas);
    write_file(temp / "dataset.json", R"({"format": "shardwave-dataset", "version": 1, "splits": {"train": {
      "metas": "metas.jsonl", "columns": {
        "vae": {"storage": "memmap", "path": "vae.bin", "dtype": "float32", "shape": [500, 1], "rate": 25,
                "length_field": "frames"},
        "codes": {"storage": "npy", "path": "codes.npy", "rate": 10},
        "waveform": {"storage": "hdf5", "path": "waves.h5"},
        "mean": {"storage": "files", "pattern": "{row}.npy", "rate": 50},
        "audio": {"storage": "files", "pattern": "{row}.wav"}}}}})");
  }

  static float value_at(std::int64_t row, std::int64_t frame, double rate_hz) {
    return static_cast<float>((100 * static_cast<double>(row)) + (static_cast<double>(frame) / rate_hz));
  }

  static std::vector<float> ramp(std::int64_t row, int rate_hz) {
    std::vector<float> values(static_cast<std::size_t>(20) * rate_hz);
    for (std::int64_t frame = 0; frame < std::ssize(values); ++frame)
      values[frame] = value_at(row, frame, rate_hz);
    return values;
  }

  static std::string ramps(int rate_hz) {
    std::string bytes;
    for (std::int64_t row = 0; row < kColumnRows; ++row)
      bytes += text_of(std::as_bytes(std::span<const float>(ramp(row, rate_hz))));
    return bytes;
  }

  static void expect_aligned(const Batch& batch, std::size_t place) {
    const std::int64_t row = batch["row"].values<std::int64_t>()[place];
    const double start_s = batch["start_s"].values<double>()[place];
    EXPECT_NEAR(start_s * 5, std::round(start_s * 5), 1e-9);
    for (const auto& [name, rate_hz] : std::map<std::string, std::int64_t>{
             {"vae", 25}, {"codes", 10}, {"waveform", 2000}, {"mean", 50}, {"audio", 8000}}) {
      const std::int64_t length = row == 0 && name == "vae" ? 30 : 2 * rate_hz;
      EXPECT_EQ(batch[name + "_length"].values<std::int64_t>()[place], length);
      std::vector<float> expected(static_cast<std::size_t>(2 * rate_hz));
      const auto hz = static_cast<double>(rate_hz);
      for (std::int64_t frame = 0; frame < length; ++frame)
        expected[frame] = value_at(row, std::llround(start_s * hz) + frame, hz);
      EXPECT_TRUE(std::ranges::equal(
          batch[name].values<float>().subspan(place * expected.size(), expected.size()), expected))
          << name;
    }
  }

  TempFolder temp;
  WatchedStorage origin;
  LoaderOptions options{.global_batch_size = 4, .seconds = 2, .storage = &origin};
};

TEST_F(ColumnsTest, AllKindsAreCroppedAtOneTimeAndCachedByOnePassOverWholeRows) {
  prepare(temp.path(), temp / "packed", {.encoding = Encoding::kFloat32});
  for (const auto& source : {temp.path(), temp / "packed"}) {
    const TempFolder cache;
    options.cache_dir = cache.path();
    LoaderOptions whole_rows = options;
    whole_rows.seconds.reset();
    whole_rows.evaluate = true;
    for (const bool is_warm : {false, true}) {
      origin.bytes = 0;
      double latest_s = 0;
      {
        Loader loader(source, options);
        for (int step = 0; step < 10; ++step) {
          const Batch batch = loader.next_endless();
          for (std::size_t place = 0; place < 4; ++place) expect_aligned(batch, place);
          latest_s = std::max(latest_s, std::ranges::max(batch["start_s"].values<double>()));
        }
      }
      EXPECT_EQ(origin.bytes == 0, is_warm);
      EXPECT_GT(latest_s, 15);
      Loader warming(source, whole_rows);
      while (warming.next()) {
      }
    }
  }
}

TEST_F(ColumnsTest, OnlyTheCropsOfTheColumnsInUseAreRead) {
  options.columns = {"codes", "waveform"};
  options.prefetch_batches = 1;
  EXPECT_EQ(Loader(temp.path(), options).next_endless()["waveform"].shape(), (Shape{4, 1, 4000}));
  EXPECT_LE(origin.bytes, sizeof(float) * 2 * 4 * (4000 + 20));
}

TEST_F(ColumnsTest, ColumnsWithoutARateAlignByTheirLengths) {
  write_file(temp / "bare.json",
             R"({"format": "shardwave-dataset", "version": 1, "splits": {"train": {"columns": {
      "vae": {"storage": "memmap", "path": "vae.bin", "dtype": "float32", "shape": [500, 1]},
      "codes": {"storage": "npy", "path": "codes.npy"},
      "audio": {"storage": "files", "pattern": "{row}.wav"}}}}})");
  EXPECT_THAT(message_of<UsageError>([&] { const Loader loader(temp / "bare.json", options); }),
              HasSubstr("'vae' has no rate"));
  for (const bool has_audio : {false, true}) {
    options = {.columns = {"vae", "codes"}, .global_batch_size = 9, .frames = 50};
    if (has_audio) options.columns.emplace_back("audio");
    const Batch batch = Loader(temp / "bare.json", options).next_endless();
    EXPECT_EQ(batch["codes"].shape(), (Shape{9, 20}));
    EXPECT_GT(std::ranges::max(batch["start_frame"].values<std::int64_t>()), 200);
    for (std::size_t place = 0; place < 9; ++place) {
      const std::int64_t start = batch["start_frame"].values<std::int64_t>()[place];
      const float first = value_at(batch["row"].values<std::int64_t>()[place], start, 25);
      EXPECT_EQ(batch["vae"].values<float>()[place * 50], first);
      EXPECT_EQ(batch["codes"].values<float>()[place * 20], first);
      EXPECT_THAT(batch["start_s"].values<double>()[place],
                  testing::NanSensitiveDoubleEq(has_audio ? static_cast<double>(start) / 25 : NAN));
      EXPECT_TRUE(!has_audio || batch["audio"].values<float>()[place * 16'000] == first);
    }
  }
}

TEST_F(ColumnsTest, AWholeColumnIsPaddedToItsLongestRowAndNeverCropped) {
  options = {.columns = {"codes"},
             .global_batch_size = 9,
             .seconds = 2,
             .shuffle = Shuffle::kNone,
             .whole_columns = {"vae"}};
  const Batch batch = Loader(temp.path(), options).next_endless();
  EXPECT_EQ(batch["vae"].shape(), (Shape{9, 500, 1}));
  EXPECT_EQ(batch["vae_length"].values<std::int64_t>()[0], 30);
  EXPECT_EQ(batch["vae"].values<float>()[30], 0);
  EXPECT_TRUE(std::ranges::equal(batch["vae"].values<float>().last(500), ramp(8, 25)));
  EXPECT_GT(std::ranges::max(batch["start_s"].values<double>()), 5);
}

TEST_F(ColumnsTest, SpeedIsRefusedBesideLatentsButServesAWaveform) {
  options.speeds = {2};
  options.columns = {"audio", "vae"};
  EXPECT_THAT(message_of<UsageError>([&] { const Loader loader(temp.path(), options); }),
              HasSubstr("'vae' would not follow"));
  options.columns = {"waveform"};
  const Batch batch = Loader(temp.path(), options).next_endless();
  const float start = value_at(batch["row"].values<std::int64_t>()[0],
                               std::llround(batch["start_s"].values<double>()[0] * 2000), 2000);
  EXPECT_NEAR(batch["waveform"].values<float>()[2000], start + 2, 0.01);
}

TEST_F(ColumnsTest, SourcesWhoseColumnsDifferAreRefusedWithBoth) {
  write_file(temp / "other.json",
             R"({"format": "shardwave-dataset", "version": 1, "splits": {"train": {"columns": {
      "codes": {"storage": "npy", "path": "codes.npy", "rate": 20}}}}})");
  options.columns = {"codes"};
  EXPECT_THAT(message_of<UsageError>([&] {
                const Loader loader({{Dataset(temp.path())}, {Dataset(temp / "other.json")}}, options);
              }),
              HasSubstr("is float32 (time) at 20 Hz, but float32 (time) at 10 Hz in"));
}

TEST_F(ColumnsTest, AGridCoarserThanTheCropGetsAWarning) {
  std::string warnings;
  options.observer.warn = [&](std::string_view text) { warnings += text; };
  options.seconds = 0.1;
  const Loader loader(temp.path(), options);
  EXPECT_THAT(warnings, HasSubstr("meet only every 0.2 s"));
}

TEST_F(ColumnsTest, WithoutSecondsRowsComeWhole) {
  options.seconds.reset();
  const Batch uneven = Loader(temp.path(), options).next_endless();
  EXPECT_THAT(uneven["vae"].shape(),
              testing::Contains(std::ranges::max(uneven["vae_length"].values<std::int64_t>())));
  options.columns = {"mean", "audio"};
  const Batch batch = Loader(temp.path(), options).next_endless();
  EXPECT_EQ(batch["audio"].shape(), (Shape{4, 1, 160'000}));
  EXPECT_TRUE(std::ranges::equal(batch["mean"].values<float>().last(1000),
                                 ramp(batch["row"].values<std::int64_t>()[3], 50)));
}

}  // namespace
}  // namespace shardwave::test
