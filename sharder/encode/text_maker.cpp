#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "shardwave/sharder/encode/column_maker.h"

namespace shardwave {
namespace {

class TextMaker final : public ColumnMaker {
 public:
  TextMaker(TextEncoder encoder, std::string kind, const EncodeContext& context)
      : encoder_(std::move(encoder)),
        kind_(std::move(kind)),
        context_(context),
        column_(context.options.text_column.value_or("text")),
        tokens_(context.options.text_tokens.value_or(kUsualTextTokens)) {
    for (const Dataset& split : context.splits) {
      if (std::ranges::count(split.column_names(), column_) > 0 && split.column(column_).as_text() != nullptr)
        continue;
      throw UsageError({.file = split.source()}, fmt::format("has no column of text called '{}'", column_),
                       fmt::format("name the field that has the text in {}, or another column in {}",
                                   option("text_field"), option("text_column")));
    }
  }

  std::string usual_kind() const override { return kind_; }
  std::string input() const override { return column_; }

  NewColumn describe(const std::string& /*kind*/) const override {
    return {.made_by = fmt::format("{} {} for {} tokens of '{}' {}{}", name_of(context_.options.dtype),
                                   kind_ == kPooledTextKind ? "embeddings" : "states", tokens_, column_,
                                   context_.phrase_for(encoder_.maker(), kTextEncoderRole),
                                   context_.running.arithmetic.suffix())};
  }

  Values make(const Dataset& split, std::span<const std::uint64_t> rows,
              const std::vector<std::string>& /*kinds*/) const override {
    std::vector<std::string> texts;
    for (const std::uint64_t row : rows)
      texts.push_back(naming_row(row, [&] { return split.text(column_).read(row, local_storage()); }));
    const TextEncoder::Features features = encoder_.encode(
        texts, {.tokens = tokens_, .needs_padding = kind_ == kTextFeaturesKind}, context_.running);
    const Array& all = kind_ == kPooledTextKind ? features.pooled : features.tokens;
    Values values;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Array one(DType::kFloat32, Shape(all.shape().begin() + 1, all.shape().end()));
      std::ranges::copy(all.bytes().subspan(i * one.bytes().size(), one.bytes().size()), one.bytes().begin());
      values[kind_].push_back(context_.as_stored(one, split, rows[i]));
    }
    return values;
  }

 private:
  TextEncoder encoder_;
  std::string kind_;
  const EncodeContext& context_;
  std::string column_;
  std::int64_t tokens_;
};

}  // namespace

std::unique_ptr<ColumnMaker> text_maker(const TextEncoder& encoder, const std::string& kind,
                                        const EncodeContext& context) {
  return std::make_unique<TextMaker>(encoder, kind, context);
}

}  // namespace shardwave
