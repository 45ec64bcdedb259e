#include "shardwave/loaders/transforms/copy.h"

#include <fmt/core.h>

#include <algorithm>

#include "shardwave/dataio/core/error.h"

namespace shardwave::transforms {
namespace {

class Copying : public BuiltIn<CopyOptions> {
 public:
  using BuiltIn::BuiltIn;

  void apply(Example& example, std::span<const Planar> /*partners*/, RandomKey /*key*/) const override {
    if (const auto found = example.arrays.find(options().column); found != example.arrays.end()) {
      Example::Values values = found->second;
      values.array = Array(values.array.dtype(), values.array.shape());
      std::ranges::copy(found->second.array.bytes(), values.array.bytes().begin());
      example.arrays.insert_or_assign(options().to, values);
      return;
    }
    const Planar from = example.samples_of(options().column);
    const Planar to = example.add_audio(options().to, from);
    for (int c = 0; c < from.channels; ++c) std::ranges::copy(from.channel(c), to.channel(c).begin());
  }

  bool is_random() const override { return false; }
  bool needs_audio() const override { return options().column.empty(); }

  TransformPtr fit(ExampleForm& form) const override {
    const std::string& column = options().column;
    const bool is_array =
        form.has_array(column) || (form.is_open && !column.empty() && !form.has_audio(column));
    if (!is_array) form.require_audio(CopyOptions::kName, column);
    form.require_unused(CopyOptions::kName, options().to);
    (is_array ? form.arrays : form.audio).push_back(options().to);
    return nullptr;
  }
};

}  // namespace

OptionTable options_of(CopyOptions& options) {
  return {{options.column, "column", "The audio or array to copy. Default: the first audio"},
          {options.to, "to", "The name of the copy"}};
}

TransformPtr copy(CopyOptions options) { return std::make_shared<Copying>(std::move(options)); }

}  // namespace shardwave::transforms
