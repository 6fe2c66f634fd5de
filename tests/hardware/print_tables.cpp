// Prints the tables of the approximate instructions, as lines of fields between tabs:
//   table  PTX  FIRST  STEP  COUNT  RUN  ENTRIES
// The numbers are in hex, and are those of a Sampling. Each entry is given as its second difference
// d = e[i] - 2 e[i - 1] + e[i - 2], modulo 2^32, with zeros before the first. A d from -32 to 32 is
// the one character 'P' + d. Any other is its bits in hex, between parentheses.
#include <iostream>
#include <sstream>

#include "plugin_main.hpp"
#include "probe.hpp"

namespace {

std::string encoded(const std::vector<std::uint32_t>& entries) {
  std::ostringstream text;
  std::uint32_t last = 0;
  std::uint32_t last_difference = 0;
  for (const std::uint32_t entry : entries) {
    const std::uint32_t second = entry - last - last_difference;
    last_difference = entry - last;
    last = entry;
    if (second + 32 <= 64) {
      text << static_cast<char>('P' + second);
    } else {
      text << '(' << std::hex << second << ')';
    }
  }
  return text.str();
}

void print_table(const std::string& ptx, const Table& table, Sampling sampling) {
  std::vector<std::uint32_t> entries(sampling.count);
  const std::size_t bytes = entries.size() * sizeof entries[0];
  void* on_device = nullptr;
  check(cudaMalloc(&on_device, bytes));
  void* arguments[] = {&sampling, static_cast<void*>(&on_device)};
  check(cudaLaunchKernel(reinterpret_cast<const void*>(table.kernel), (sampling.count + 31) / 32,
                         32, arguments, 0, nullptr));
  check(cudaMemcpy(entries.data(), on_device, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(on_device));
  std::cout << "table\t" << ptx << std::hex << '\t' << sampling.first << '\t' << sampling.step
            << '\t' << sampling.count << '\t' << sampling.run << '\t' << encoded(entries) << '\n';
}

}  // namespace

// Every `step`th operand of each range is printed, to fit a model to. An instruction of 16 bits is
// printed whole. Any other also gets 16 samples of each binade, and a checksum of the first `run`
// operands of each half binade. With a run of 2^22, those prove a model on all 2^32 operands.
void print_tables(std::uint32_t step, std::uint32_t run) {
  if (step == 0) throw std::runtime_error("the step must be at least 1");
  for (const auto& [ptx, table] : tables()) {
    if (!table.ranges.empty() && table.ranges[0].count == 0x10000) {
      print_table(ptx, table, {0, 1, 0x10000, 1});
      continue;
    }
    for (const auto [first, count] : table.ranges)
      print_table(ptx, table, {first, step, (count - 1) / step + 1, 1});
    print_table(ptx, table, {0, 0x7ffc5, 0x2001, 1});
    print_table(ptx, table, {0, 1 << 22, 1 << 10, run});
  }
}
