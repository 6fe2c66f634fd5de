#include "tests/simulator/support/ptx.hpp"

#include <deque>
#include <stdexcept>

std::string kernel_text(const std::string& body, const std::string& declarations) {
  return ".version 7.8\n.target sm_90\n.address_size 64\n" + declarations + R"(
.visible .entry k(.param .u64 pointer) {
  .reg .b64 %base, %mine, %x<8>;
  .reg .b32 %t, %r<8>;
  .reg .b16 %h<8>;
  .reg .pred %p<4>;
  ld.param.u64 %base, [pointer];
  mov.u32 %t, %tid.x;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mad.lo.u32 %r0, %r0, %r1, %t;
  mad.wide.u32 %mine, %r0, 32, %base;
)" + body +
         "\n  ret;\n}\n";
}

PtxKernel::PtxKernel(Module module) {
  static auto& texts = *new std::deque<std::string>;
  text_ = &texts.emplace_back(std::move(module.text));
  RUNTIME(opsweep_sim_add_ptx)(text_->data(), text_->size());
  using RegisterBinary = void** (*)(void*);
  using RegisterFunction =
      void (*)(void**, const void*, char*, const char*, int, uint3*, uint3*, dim3*, dim3*, int*);
  void** binary =
      reinterpret_cast<RegisterBinary>(runtime_symbol("__cudaRegisterFatBinary"))(nullptr);
  reinterpret_cast<RegisterFunction>(runtime_symbol("__cudaRegisterFunction"))(
      binary, text_, nullptr, "k", -1, nullptr, nullptr, nullptr, nullptr, nullptr);
}

cudaError_t PtxKernel::launch(const void* pointer, dim3 block, dim3 grid,
                              size_t shared_bytes) const {
  void* arguments[] = {static_cast<void*>(&pointer)};
  return RUNTIME(cudaLaunchKernel)(function(), grid, block, arguments, shared_bytes, nullptr);
}

cudaError_t PtxKernel::run(const void* pointer, dim3 block, dim3 grid, size_t shared_bytes) const {
  const cudaError_t error = launch(pointer, block, grid, shared_bytes);
  return error != cudaSuccess ? error : RUNTIME(cudaDeviceSynchronize)();
}

Evaluator::Evaluator(const std::string& body, const std::string& declarations)
    : kernel_(R"(
  .reg .b64 a64, b64, c64, d64;
  .reg .b32 a32, b32, c32, d32;
  .reg .b16 a16, b16, c16, d16;
  ld.b64 a64, [%mine]; ld.b64 b64, [%mine+8]; ld.b64 c64, [%mine+16];
  ld.b32 a32, [%mine]; ld.b32 b32, [%mine+8]; ld.b32 c32, [%mine+16];
  ld.b16 a16, [%mine]; ld.b16 b16, [%mine+8]; ld.b16 c16, [%mine+16];
)" + body +
                  (body.find("d64") != std::string::npos   ? "st.b64 [%mine+24], d64;"
                   : body.find("d32") != std::string::npos ? "st.b32 [%mine+24], d32;"
                                                           : "st.b16 [%mine+24], d16;"),
              declarations) {}

std::vector<uint64_t> Evaluator::operator()(const std::vector<Operands>& operands) const {
  std::vector<uint64_t> words;
  for (const auto& [a, b, c] : operands) words.insert(words.end(), {a, b, c, 0});
  const Buffer<uint64_t> buffer(words);
  expect_success(kernel_.run(buffer.data(), operands.size()));
  words = buffer.read();
  std::vector<uint64_t> results;
  for (size_t i = 3; i < words.size(); i += 4) results.push_back(words[i]);
  return results;
}

namespace {

std::vector<uint64_t> evaluate_alone(const Evaluator& evaluator,
                                     const std::vector<Operands>& operands) {
  const Case run;
  try {
    return evaluator(operands);
  } catch (const std::runtime_error&) {
    throw std::runtime_error(run.faults());
  }
}

}  // namespace

uint64_t evaluate(const std::string& body, const Operands& operands) {
  return evaluate_alone(Evaluator(body), {operands})[0];
}

std::vector<uint64_t> evaluate_block(const std::string& body, size_t threads,
                                     const std::string& declarations) {
  return evaluate_alone(Evaluator(body, declarations), std::vector<Operands>(threads));
}
