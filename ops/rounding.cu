// Rounding to an integer.

#include "elementwise.cuh"

OPS_UNARY("floor", floor);
OPS_UNARY("ceil", ceil);
OPS_UNARY("trunc", trunc);
OPS_UNARY("round", rint);  // round() would take halves away from zero
