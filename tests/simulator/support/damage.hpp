// Small changes to PTX text, for the seeded tests and the fuzzer.
#pragma once

#include <cstdint>
#include <string>

// Drops, repeats or replaces a few tokens. A replacement is mostly of the same kind, a modifier for
// a modifier say, so that the text gets past the parser and into an instruction's rule.
std::string damaged(const std::string& text, uint64_t seed);
