#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/random.h"
#include "shardwave/sharder/encode/column_maker.h"
#include "shardwave/sharder/encode/frames.h"

namespace shardwave {
namespace {

class PretrainedRowCodec final : public RowCodec {
 public:
  explicit PretrainedRowCodec(const ModelName& name) : codec_(name) {
    if (!codec_.form().has_encoder)
      throw UsageError({.file = name.text}, "has no method `encode`", "give it one, or name a whole codec");
  }

  CodecForm form() const override { return codec_.form(); }
  Maker maker() const override { return codec_.maker(); }

  std::vector<Array> encode(const Dataset& split, std::span<const std::uint64_t> rows,
                            const Running& how) const override {
    return over_clips(split, rows, form().sample_rate_hz, form().channels,
                      [&](std::vector<Array> clips) { return codec_.encode(std::move(clips), how); });
  }

 private:
  PretrainedCodec codec_;
};

class CodecMaker final : public ColumnMaker {
 public:
  CodecMaker(std::shared_ptr<const RowCodec> codec, const EncodeContext& context)
      : codec_(std::move(codec)),
        context_(context),
        form_(codec_->form()),
        codebooks_(form_.codebooks > 0 ? context.options.codebooks.value_or(form_.codebooks) : 0) {
    if (codebooks_ <= form_.codebooks) return;
    throw UsageError(
        {}, fmt::format("{} is {}, but the codec has {}", option("codebooks"), codebooks_, form_.codebooks),
        "lower it");
  }

  std::string usual_kind() const override { return codebooks_ > 0 ? "codec" : "vae"; }
  std::string input() const override { return "audio"; }

  NewColumn describe(const std::string& kind) const override {
    const EncodeOptions& options = context_.options;
    std::string what = codebooks_ < form_.codebooks ? fmt::format("the first {} codes", codebooks_) : "codes";
    if (kind == "vae") what = fmt::format("{} draws with seed {}", name_of(options.dtype), options.seed);
    if (kind == "mean") what = fmt::format("{} means", name_of(options.dtype));
    if (kind == "std") what = fmt::format("{} deviations", name_of(options.dtype));
    return {.made_by = fmt::format("{} {}{}", what, context_.phrase_for(codec_->maker(), kCodecRole),
                                   context_.running.arithmetic.suffix()),
            .rate = rate_of_hop(form_.sample_rate_hz, form_.hop)};
  }

  Values make(const Dataset& split, std::span<const std::uint64_t> rows,
              const std::vector<std::string>& kinds) const override {
    const std::vector<Array> encoded = codec_->encode(split, rows, context_.running);
    Values values;
    for (const std::string& kind : kinds) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        values[kind].push_back(
            codebooks_ > 0 ? first_codes(encoded.at(i))
                           : latents(kind, encoded.at(2 * i), encoded.at((2 * i) + 1), split, rows[i]));
      }
    }
    return values;
  }

 private:
  Array first_codes(const Array& codes) const {
    const Array kept(DType::kInt64, {codes.shape()[0], codebooks_});
    for (std::int64_t frame = 0; frame < codes.shape()[0]; ++frame) {
      std::ranges::copy(codes.values<std::int64_t>().subspan(frame * form_.codebooks, codebooks_),
                        &kept.values<std::int64_t>()[frame * codebooks_]);
    }
    return cast(kept, form_.codebook_size > UINT16_MAX + 1 ? DType::kUInt32 : DType::kUInt16);
  }

  Array latents(const std::string& kind, const Array& mean, const Array& deviation, const Dataset& split,
                std::uint64_t row) const {
    if (kind != "vae") return context_.as_stored(kind == "std" ? deviation : mean, split, row);
    const RandomKey key =
        RandomKey(context_.options.seed).with("encode").with(split.split()).with("latent").with(row);
    const Array drawn(DType::kFloat32, mean.shape());
    for (std::size_t i = 0; float& value : drawn.values<float>()) {
      value = std::fma(deviation.values<float>()[i], static_cast<float>(key.with(i).normal()),
                       mean.values<float>()[i]);
      ++i;
    }
    return context_.as_stored(drawn, split, row);
  }

  std::shared_ptr<const RowCodec> codec_;
  const EncodeContext& context_;
  CodecForm form_;
  std::int64_t codebooks_;
};

}  // namespace

std::unique_ptr<ColumnMaker> codec_maker(std::shared_ptr<const RowCodec> codec,
                                         const EncodeContext& context) {
  return std::make_unique<CodecMaker>(std::move(codec), context);
}

std::shared_ptr<const RowCodec> pretrained_row_codec(const ModelName& name) {
  return std::make_shared<PretrainedRowCodec>(name);
}

}  // namespace shardwave
