#include "harness/cli/program.hpp"

int main(int argc, char** argv) { return opsweep::run_program(argc, argv); }
