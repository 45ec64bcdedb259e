#include "shardwave/trainer/coding/encode.h"

#include <fmt/core.h>

#include "shardwave/trainer/coding/clips.h"
#include "shardwave/trainer/coding/decode.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/infer/trained_model.h"
#include "shardwave/trainer/step/computing.h"

namespace shardwave {
namespace {

class OwnRowCodec final : public RowCodec {
 public:
  explicit OwnRowCodec(TrainedCodec codec) : codec_(std::move(codec)) { codec_.require_encoder(); }

  CodecForm form() const override { return codec_.form(); }
  Maker maker() const override { return {.checksum = codec_.fingerprint()}; }

  Arithmetic usual_arithmetic() const override {
    return model_device().is_cpu() ? Arithmetic() : Arithmetic{codec_.gpu_precision(), /*tf32=*/true};
  }

  std::vector<Array> encode(const Dataset& split, std::span<const std::uint64_t> rows,
                            const Running& how) const override {
    // Some CPUs have TF32 too, but their results are to be the same everywhere.
    if (model_device().is_cuda()) at::globalContext().setAllowTF32CuBLAS(how.arithmetic.tf32);
    at::globalContext().setAllowTF32CuDNN(how.arithmetic.tf32);
    const TrainedCodec codec = codec_.with_chunks_of(how.chunk_seconds).encoding_in(how.arithmetic.precision);
    std::vector<Array> results;
    const auto add = [&](const at::Tensor& values) {
      results.push_back(array_of(values[0].t().cpu().contiguous()));
    };
    for (const std::uint64_t row : rows) {
      naming_row(row, [&] {
        const ClipReader clip(split.audio(), row, codec.sample_rate_hz(), codec.channels());
        if (codec.codebooks() > 0) {
          add(codec.encode_codes(clip.samples(), tensors_from(clip)));
          return;
        }
        const TrainedCodec::Posterior posterior = codec.encode(clip.samples(), tensors_from(clip));
        add(posterior.mean.to(at::kFloat));
        add(posterior.deviation.to(at::kFloat));
      });
    }
    return results;
  }

 private:
  TrainedCodec codec_;
};

}  // namespace

std::uint64_t encode(const std::string& source, const std::filesystem::path& out,
                     const EncodeOptions& options) {
  check(options);
  if (options.threads) at::set_num_threads(*options.threads);
  const auto open_own = [&](const std::filesystem::path& path) {
    // The observer hears of a damaged checkpoint that was passed over.
    return std::make_shared<OwnRowCodec>(
        is_published_codec(path) ? TrainedCodec(path)
                                 : TrainedCodec(TrainedModel(path, {.observer = options.source.observer})));
  };
  return computing([&] { return encode_with(open_own, source, out, options); },
                   fmt::format("lower {} or {}, or use fewer ranks on a machine", option("chunk_seconds"),
                               option("fit_frames")));
}

}  // namespace shardwave
