// Prints the C++ loader's batches, a line of JSON each, for the Python tests to compare with theirs.
// Usage: dump_batches OPTIONS STEPS SOURCE...

#include <iostream>

#include "shardwave/dataio/core/checksum.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/loaders/loader.h"

namespace {

using namespace shardwave;

Json describe(const Batch& batch) {
  Json values{{"step", batch.step},
              {"epoch", batch.epoch},
              {"first_slot", batch.first_slot},
              {"global_size", batch.global_size}};
  for (const auto& [name, array] : batch.arrays)
    values[name] = {name_of(array.dtype()), array.shape(), to_hex(checksum(array.bytes()))};
  for (const auto& [name, texts] : batch.texts) values[name] = texts;
  return values;
}

void dump(const std::vector<std::string>& words) {
  const LoaderOptions options = loader_options_from(Json::parse(words.at(0)));
  // The weights of a mixture are 1, 2 and so on.
  std::vector<LoaderSource> mixture;
  for (std::size_t i = 2; i < words.size(); ++i)
    mixture.push_back({Dataset(words[i]), static_cast<double>(i - 1)});
  Loader loader = mixture.size() == 1 ? Loader(words[2], options) : Loader(mixture, options);
  for (int step = 0; step < std::stoi(words.at(1)); ++step)
    std::cout << to_text(describe(loader.next_endless())) << '\n';
  std::cout << to_text(loader.state_dict()) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    dump({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
