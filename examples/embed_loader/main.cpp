// A program that embeds the loader. It prints the level of some batches, and goes on from there next time.
//
//   cmake -S examples/embed_loader -B build-embed && cmake --build build-embed
//   build-embed/embed_loader songs/ state.json 10

#include <cmath>
#include <fstream>
#include <iostream>
#include <string>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/file_system.h"
#include "shardwave/loaders/loader.h"

namespace {

double level_db(std::span<const float> samples) {
  double energy = 0;
  for (const double sample : samples) energy += sample * sample;
  return 10 * std::log10(energy / static_cast<double>(samples.size()));
}

void run(const std::string& source, const std::string& state_file, int steps) {
  shardwave::Loader loader(source,
                           {.global_batch_size = 4, .seconds = 0.5, .sample_rate = 16'000, .channels = 1});
  if (std::ifstream saved(state_file); saved) loader.load_state_dict(shardwave::Json::parse(saved));

  for (int i = 0; i < steps; ++i) {
    const shardwave::Batch batch = loader.next_endless();
    std::cout << "step " << batch.step << ": " << level_db(batch["audio"].values<float>()) << " dB in rows";
    for (const std::int64_t row : batch["row"].values<std::int64_t>()) std::cout << ' ' << row;
    std::cout << '\n';
  }
  const std::string state = shardwave::to_text(loader.state_dict());
  shardwave::write_atomically(shardwave::real_file_system(), state_file, shardwave::bytes_of(state));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: embed_loader SOURCE STATE.json STEPS\n";
    return 2;
  }
  try {
    run(argv[1], argv[2], std::stoi(argv[3]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
