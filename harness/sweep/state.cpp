#include "harness/sweep/state.hpp"

#include "harness/record/given.hpp"
#include "harness/worker/wire.hpp"
#include "reports/json.hpp"
#include "reports/read_results.hpp"

namespace opsweep {
namespace {

// Visits each field of a state, to write it or to read it. A value that has no encoding of its own
// goes through one that has, and is assigned back, which changes nothing when writing.
template <class Io>
class FieldWalk {
 public:
  FieldWalk(Io& io, const Assignment& assignment) : io_(io), seeds_(assignment.seeds) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (visit(fields), ...);
  }

 private:
  template <class T>
  void visit(T& value) {
    if constexpr (std::is_enum_v<T>) {
      auto number = static_cast<int>(value);
      io_(number);
      value = static_cast<T>(number);
    } else {
      io_(value);
    }
  }
  template <class T>
  void visit(std::optional<T>& value) {
    bool present = value.has_value();
    io_(present);
    if (present) visit(value ? *value : value.emplace());
  }
  template <class T>
  void visit(std::vector<T>& items) {
    std::size_t count = items.size();
    io_(count);
    items.resize(count);
    for (T& item : items) visit(item);
  }
  template <class T, std::size_t Count>
  void visit(std::array<T, Count>& items) {
    for (T& item : items) visit(item);
  }
  void visit(std::set<std::string>& words) {
    std::vector<std::string> list(words.begin(), words.end());
    io_(list);
    words = {list.begin(), list.end()};
  }
  void visit(std::optional<NoVerdict>& obstacle) {
    std::string code = obstacle ? obstacle->code : "";
    std::string reason = obstacle ? obstacle->what() : "";
    io_(code, reason);
    if (!code.empty()) obstacle.emplace(code, reason);
  }
  void visit(const Seed*& seed) {
    auto index = std::ranges::find(seeds_, seed) - seeds_.begin();
    io_(index);
    seed = index < std::ssize(seeds_) ? seeds_[index] : nullptr;
  }
  void visit(CaseName& name) {
    std::string text = name.op != nullptr ? name.text() : "";
    io_(text);
    name = parse_recorded_name(text);
  }
  void visit(Finding& finding) {
    std::string text = finding_line(finding);
    io_(text);
    finding = read_finding(JsonDocument(text, most_results_mebibytes).root());
  }

  void visit(Mismatch::Error& e) { (*this)(e.absolute, e.ulps, e.rtol, e.atol); }
  void visit(Mismatch& m) { (*this)(m.output, m.index, m.expected, m.got, m.error); }
  void visit(StackFrame& f) { (*this)(f.object, f.offset); }
  void visit(Seconds& s) { (*this)(s.generate, s.kernel, s.check); }
  void visit(LaunchTimes& t) { (*this)(t.count, t.elements, t.seconds, t.fastest, t.slowest); }
  void visit(Fault& f) {
    (*this)(f.cause, f.site, f.message, f.source, f.other_source, f.note, f.sanitizer, f.elements,
            f.mismatch, f.severity, f.worst_ulps, f.output, f.stack);
  }
  void visit(FaultRecord& s) {
    (*this)(s.fault, s.name, s.seed, s.in_shrunk, s.origin, s.cases, s.earlier, s.number, s.first,
            s.gpu, s.schedule, s.passes, s.failures);
  }
  void visit(ErrorSummary& e) {
    (*this)(e.judged, e.not_judged, e.max_ulps, e.worst_input, e.max_bound_fraction, e.rtol_needed,
            e.atol_needed, e.histogram, e.by_magnitude);
  }
  void visit(KernelStats& t) {
    (*this)(t.cases, t.recorded_cases, t.elements, t.patterns, t.failed_cases, t.rerun, t.varied,
            t.seconds, t.launches, t.errors, t.approximate, t.records, t.first_failed, t.obstacle,
            t.objection);
  }
  void visit(KernelState& s) { (*this)(s.next, s.total, s.seconds, s.findings, s.set_aside); }

  Io& io_;
  const std::vector<const Seed*>& seeds_;
};

}  // namespace

KernelState KernelState::with_set_aside() const {
  KernelState all = *this;
  for (const FaultRecord& record : set_aside) {
    const auto is_same = [&](const FaultRecord& known) {
      return known.fault.same_as(record.fault);
    };
    if (std::ranges::none_of(all.total.records, is_same)) all.total.add(record);
  }
  return all;
}

std::string encode_state(const KernelState& state, const Assignment& assignment) {
  KernelState copy = state;
  wire::Writer writer;
  FieldWalk{writer, assignment}(copy);
  return std::move(writer.bytes);
}

KernelState decode_state(std::string_view bytes, const Assignment& assignment) {
  KernelState state;
  wire::Reader reader(bytes);
  FieldWalk{reader, assignment}(state);
  return state;
}

}  // namespace opsweep
