#include "shardwave/trainer/recipes/nar/tokenizer.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/recipes/nar/sentencepiece_module.h"

namespace shardwave {
namespace {

class ByteTokenizer final : public Tokenizer {
 public:
  std::int64_t size() const override { return 256; }
  Tokens best(std::string_view text) const override {
    Tokens tokens;
    tokens.reserve(text.size());
    for (const char byte : text) tokens.push_back(static_cast<unsigned char>(byte));
    return tokens;
  }
  bool can_sample() const override { return true; }
  Tokens sampled(std::string_view text, double /*alpha*/, RandomKey /*key*/) const override {
    return best(text);
  }
};

constexpr double kNever = -std::numeric_limits<double>::infinity();

double log_of_sum(double first, double second) {
  const auto [low, high] = std::minmax(first, second);
  return low == kNever ? high : high + std::log1p(std::exp(low - high));
}

/// The library normalises and finds the best segmentation. Its own sampling draws from a generator in each
/// thread that cannot be seeded again, so the lattice is sampled here.
class PieceTokenizer final : public Tokenizer {
 public:
  explicit PieceTokenizer(PieceModel model) : model_(std::move(model)) {
    for (std::int64_t id = 0; const PieceModel::Piece& piece : model_.pieces) {
      if (piece.is_ordinary) ordinary_.emplace(piece.text, id);
      longest_ = std::max(longest_, piece.text.size());
      ++id;
    }
  }

  std::int64_t size() const override { return std::ssize(model_.pieces); }

  Tokens best(std::string_view text) const override {
    const std::optional<std::vector<int>> ids = model_.encode(text);
    if (!ids)
      throw DataError({}, fmt::format("SentencePiece cannot encode '{}'", excerpt(text)),
                      "check the text and tokenizer.model");
    return {ids->begin(), ids->end()};
  }

  bool can_sample() const override { return model_.is_unigram; }

  Tokens sampled(std::string_view text, double alpha, RandomKey key) const override {
    Tokens tokens;
    std::string stretch;
    for (const std::int64_t token : best(text)) {
      if (const PieceModel::Piece& piece = model_.pieces.at(token); piece.is_ordinary) {
        stretch += piece.text;
        continue;
      }
      append_sampled(std::exchange(stretch, {}), alpha, key, tokens);
      tokens.push_back(token);
    }
    append_sampled(stretch, alpha, key, tokens);
    return tokens;
  }

 private:
  struct Edge {
    std::int64_t id = 0;
    std::size_t end = 0;
    /// The log of the odds of all paths that start with it.
    double weight = 0;
  };

  /// `stretch` can be spelt in ordinary pieces. Token number i takes the draw key.with(i).
  void append_sampled(std::string_view stretch, double alpha, RandomKey key, Tokens& tokens) const {
    std::vector<std::vector<Edge>> edges(stretch.size());
    std::vector<double> to_end(stretch.size(), kNever);
    to_end.push_back(0);
    for (std::size_t start = stretch.size(); start-- > 0;) {
      for (std::size_t end = start + 1; end <= std::min(stretch.size(), start + longest_); ++end) {
        if (to_end[end] == kNever) continue;
        const auto found = ordinary_.find(stretch.substr(start, end - start));
        if (found == ordinary_.end()) continue;
        const double weight = (alpha * model_.pieces[found->second].score) + to_end[end];
        edges[start].push_back({.id = found->second, .end = end, .weight = weight});
        to_end[start] = log_of_sum(to_end[start], weight);
      }
    }
    for (std::size_t start = 0; start < stretch.size();) {
      double left = key.with(tokens.size()).uniform();
      std::size_t chosen = 0;
      for (; chosen + 1 < edges[start].size(); ++chosen) {
        left -= std::exp(edges[start][chosen].weight - to_end[start]);
        if (left < 0) break;
      }
      const Edge& edge = edges[start].at(chosen);
      tokens.push_back(edge.id);
      start = edge.end;
    }
  }

  PieceModel model_;
  /// The keys are the model's strings.
  std::unordered_map<std::string_view, std::int64_t> ordinary_;
  std::size_t longest_ = 0;
};

auto piece_loader() {
  void* module = ::dlopen("$ORIGIN/shardwave-sentencepiece.so", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  void* symbol = module != nullptr ? ::dlsym(module, "shardwave_load_pieces") : nullptr;
  if (symbol == nullptr) {
    throw IoError({}, fmt::format("SentencePiece cannot be loaded ({})", ::dlerror()),
                  "install the library, and keep shardwave-sentencepiece.so beside shardwave-train");
  }
  return reinterpret_cast<decltype(&shardwave_load_pieces)>(symbol);
}

constexpr auto kPlainForms = std::to_array<std::pair<std::string_view, char>>({{"\u2018", '\''},
                                                                               {"\u2019", '\''},
                                                                               {"\u201C", '"'},
                                                                               {"\u201D", '"'},
                                                                               {"\uFF0C", ','},
                                                                               {"\uFF1B", ';'},
                                                                               {"\uFF1F", '?'},
                                                                               {"\uFF01", '!'},
                                                                               {"\uFF08", '('},
                                                                               {"\uFF09", ')'},
                                                                               {"\uFF1A", ':'},
                                                                               {"\u3002", '.'},
                                                                               {"\u3001", '/'},
                                                                               {"\u300A", '<'},
                                                                               {"\u300B", '>'},
                                                                               {"\u3010", '['},
                                                                               {"\u3011", ']'},
                                                                               {"-", ' '}});

}  // namespace

std::shared_ptr<const Tokenizer> byte_tokenizer() { return std::make_shared<ByteTokenizer>(); }

std::shared_ptr<const Tokenizer> sentencepiece_tokenizer(std::string_view model) {
  static const auto load = piece_loader();
  PieceModel loaded;
  return load(model, loaded) ? std::make_shared<PieceTokenizer>(std::move(loaded)) : nullptr;
}

std::string cleaned_transcript(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto* form =
        std::ranges::find_if(kPlainForms, [text](const auto& pair) { return text.starts_with(pair.first); });
    const bool is_kept = form == kPlainForms.end();
    plain += is_kept ? text.front() : form->second;
    text.remove_prefix(is_kept ? 1 : form->first.size());
  }
  return std::string(trimmed(plain));
}

}  // namespace shardwave
