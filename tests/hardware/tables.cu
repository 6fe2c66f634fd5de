// The approximate instructions, each with the operands whose results decide all the others.
#include "probe.cuh"

namespace {

// The bits of the f32 numbers from 2^lowest to below 2^highest.
constexpr OperandRange binades(int lowest, int highest, bool negative = false) {
  const std::uint32_t sign = negative ? 0x80000000 : 0;
  return {sign | std::uint32_t(127 + lowest) << 23, std::uint32_t(highest - lowest) << 23};
}

TABLE("ex2.approx.ftz.f32 d32, a32;", binades(0, 1), binades(0, 1, true));
TABLE("lg2.approx.ftz.f32 d32, a32;", binades(-1, 2));
TABLE("rcp.approx.ftz.f32 d32, a32;", binades(0, 1));
TABLE("rsqrt.approx.ftz.f32 d32, a32;", binades(0, 2));
TABLE("sqrt.approx.ftz.f32 d32, a32;", binades(0, 2));
TABLE("sin.approx.ftz.f32 d32, a32;", binades(0, 3));
TABLE("cos.approx.ftz.f32 d32, a32;", binades(2, 3));
TABLE("tanh.approx.f32 d32, a32;", binades(-10, 4));

// The upper word of an f64 from 1 to 2, or to 4.
TABLE("mov.b64 x, {0, a32}; rcp.approx.ftz.f64 x, x; mov.b64 {t, d32}, x;", {0x3ff00000, 1 << 20});
TABLE("mov.b64 x, {0, a32}; rsqrt.approx.ftz.f64 x, x; mov.b64 {t, d32}, x;",
      {0x3ff00000, 2 << 20});

// ptxas builds these from the ones above, so the samples and checksums of all operands suffice.
TABLE("ex2.approx.f32 d32, a32;", );
TABLE("lg2.approx.f32 d32, a32;", );
TABLE("rcp.approx.f32 d32, a32;", );
TABLE("rsqrt.approx.f32 d32, a32;", );
TABLE("sqrt.approx.f32 d32, a32;", );
TABLE("div.approx.f32 d32, 0f3f9e3779, a32;", );
TABLE("div.full.f32 d32, 0f3f9e3779, a32;", );

HALF_TABLE("ex2.approx.f16");
HALF_TABLE("tanh.approx.f16");

}  // namespace
