// What plugins register as they load, and the PTX that goes with it.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "simulator/engine/decode/module.hpp"
#include "simulator/engine/machine/register_pool.hpp"

namespace opsweep::sim {

// One compiled source file, or all those of a device link (-rdc).
struct Binary {
  struct ManagedVariable {
    void** host_pointer;
    std::string name;
  };

  std::vector<std::string> kernel_names;
  std::vector<ManagedVariable> managed_variables;
  std::unique_ptr<Module> module;  // once it is matched
  std::string_view ptx;            // that module's text
};

struct Executable {
  explicit Executable(Program linked) : program(std::move(linked)) {}

  const Program program;
  RegisterPool registers{program};
};

struct Kernel {
  Binary* binary = nullptr;
  std::string name;
  int max_dynamic_shared_bytes = -1;                    // as cudaFuncSetAttribute left it
  std::array<std::unique_ptr<Executable>, 2> linked{};  // unfused and fused
};

// Registering only takes notes. The members that need PTX throw Unsimulated where it is missing or
// malformed.
class Registry {
 public:
  explicit Registry(DeviceMemory& memory) : memory_(memory) {}

  void add_ptx(std::string_view text) { unsplit_.push_back(text); }
  Binary& add_binary() { return binaries_.emplace_back(); }
  void remove_binary(const Binary& binary);
  void add_kernel(Binary& binary, const void* host_function, std::string_view name);
  void add_variable(Binary& binary, const void* host_variable, std::string_view name);

  // Both null for an address that was not registered.
  Kernel* find_kernel(const void* host_function);
  const Span* find_variable(const void* host_variable);

  // The one that defines this kernel or variable.
  Module& module_of(Binary& binary, std::string_view name);
  Executable& executable_of(Kernel& kernel, bool fuse);
  const Span& variable_named(Binary& binary, std::string_view name);

 private:
  struct Text {
    std::string_view ptx;
    std::vector<std::string_view> kernel_names;
    std::unique_ptr<Module> module = {};  // where it is one of several in a device link
  };
  struct Symbol {
    Binary* binary;
    std::string name;
  };

  void match_binaries();

  DeviceMemory& memory_;
  std::vector<std::string_view> unsplit_;
  std::list<Text> unmatched_;
  std::list<Binary> binaries_;
  std::map<const void*, Kernel> kernels_;
  std::map<const void*, Symbol> variables_;
};

}  // namespace opsweep::sim
