// Usage: print_kernels ARCHITECTURE
// Prints a line of the kernels' names, a line of NVRTC's options, and the text that it compiles.
#include <cstdlib>
#include <iostream>

#include "own_kernels.h"
#include "shardwave/trainer/device/nvrtc_options.h"

extern "C" const char shardwave_kernel_source[];

// NOLINTNEXTLINE(bugprone-exception-escape): the test shows it.
int main(int count, char** arguments) {
  if (count != 2) return EXIT_FAILURE;
  shardwave::simulated::for_each_kernel([]<class Kernel> { std::cout << Kernel::kName << ' '; });
  std::cout << '\n';
  for (const std::string& option : shardwave::nvrtc_options(std::stoi(arguments[1])))
    std::cout << option << ' ';
  std::cout << '\n' << shardwave_kernel_source;
}
