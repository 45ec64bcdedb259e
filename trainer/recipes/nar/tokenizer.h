#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/core/random.h"

namespace shardwave {

using Tokens = std::vector<std::int64_t>;

/// Thread-safe.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  virtual std::int64_t size() const = 0;
  /// The likeliest segmentation.
  virtual Tokens best(std::string_view text) const = 0;
  /// Whether `sampled` works. It does not with SentencePiece's BPE, word and character models.
  virtual bool can_sample() const = 0;
  /// One of all segmentations, with odds of its likelihood to the power `alpha`. It depends on nothing but
  /// the arguments.
  virtual Tokens sampled(std::string_view text, double alpha, RandomKey key) const = 0;
};

/// A token for each byte of UTF-8.
std::shared_ptr<const Tokenizer> byte_tokenizer();

/// From the content of a .model file. Null if it is none.
std::shared_ptr<const Tokenizer> sentencepiece_tokenizer(std::string_view model);

/// With curly quotes and East Asian punctuation in ASCII, spaces for hyphens, and no blanks at the ends.
std::string cleaned_transcript(std::string_view text);

}  // namespace shardwave
