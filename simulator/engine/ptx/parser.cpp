#include "simulator/engine/ptx/parser.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "simulator/engine/ptx/line_tracker.hpp"

namespace opsweep::sim {
namespace {

using Form = Operand::Form;

struct Binding {
  Form form;
  uint32_t index;
};

// %r<10>, which declares %r0 to %r9.
struct RegisterRange {
  std::string_view prefix;
  uint64_t count;
  Type type;

  bool holds(std::string_view name) const {
    return name.starts_with(prefix) &&
           to_number<uint64_t>(name.substr(prefix.size())).value_or(count) < count;
  }
};

struct LexicalScope {
  std::unordered_map<std::string_view, Binding> names;
  std::vector<RegisterRange> ranges;
};

class Parser {
 public:
  Parser(std::string_view text, const FileTable& files) : lexer_(text), lines_(files) {
    open_scope();
  }

  Function parse() {
    parse_header();
    parse_body();
    add_statement().opcode = "ret";
    // Labels may be used before they are defined, so names are bound last.
    for (size_t i = 0; i < function_.statements.size(); ++i) {
      Statement& statement = function_.statements[i];
      if (statement.guard) bind(*statement.guard, statement_scopes_[i]);
      for (Operand& operand : statement.operands) bind(operand, statement_scopes_[i]);
    }
    for (size_t i = 0; i < function_.branch_tables.size(); ++i) {
      for (Operand& label : function_.branch_tables[i]) bind(label, table_scopes_[i]);
    }
    return std::move(function_);
  }

 private:
  void parse_header() {
    function_.is_kernel = lexer_.next() == ".entry";
    function_.results = parse_parameters();
    function_.name = lexer_.name();
    function_.parameters = parse_parameters();
    for (const uint32_t i : function_.parameters)
      function_.variables[i].is_kernel_parameter = function_.is_kernel;
    while (!lexer_.accept("{")) parse_function_directive();
  }

  std::vector<uint32_t> parse_parameters() {
    std::vector<uint32_t> parameters;
    if (!lexer_.accept("(")) return parameters;
    while (!lexer_.accept(")")) {
      if (!parameters.empty()) lexer_.expect(",");
      if (lexer_.peek() == ".reg") throw Unsimulated("a function with .reg parameters");
      lexer_.expect(".param");
      parameters.push_back(function_.variables.size());
      declare_variable(parse_variable_type(lexer_, Space::param));
    }
    return parameters;
  }

  void parse_function_directive() {
    const std::string_view directive = lexer_.next();
    std::vector<uint64_t> numbers;
    while (lexer_.at_number() || lexer_.accept(",")) numbers.push_back(lexer_.integer());
    if (directive == ".maxntid") {
      function_.max_threads = 1;
      for (const uint64_t extent : numbers) function_.max_threads *= extent;
    } else if (directive == ".reqntid") {
      numbers.resize(3, 1);
      function_.required_block = numbers;
    } else if (directive == ".pragma") {
      lexer_.skip_past(";");
    } else if (directive != ".minnctapersm" && directive != ".maxnreg" &&
               directive != ".noreturn" && directive != ".maxclusterrank") {
      throw Unsimulated(fmt::format("the function directive {}", directive));
    }
  }

  void parse_body() {
    while (true) {
      if (lexer_.accept("{")) {
        open_scope();
      } else if (lexer_.accept("}")) {
        if (scope_ == 0) return;
        scope_ = function_.scope_parents[scope_];
      } else if (lexer_.at_directive()) {
        parse_directive();
      } else if (!lexer_.accept(";")) {
        parse_statement();
      }
    }
  }

  void parse_directive() {
    const std::string_view directive = lexer_.next();
    if (directive == ".loc") {
      lines_.read(lexer_);
    } else if (directive == ".reg") {
      parse_registers();
    } else if (const auto space = space_named(directive)) {
      const Variable type = parse_variable_type(lexer_, *space);
      do {
        declare_variable(type);
      } while (lexer_.accept(","));
    } else if (directive == ".pragma") {
      lexer_.skip_past(";");
    } else {
      throw Unsimulated(fmt::format("the directive {}", directive));
    }
  }

  void parse_registers() {
    const auto type = type_named(lexer_.next().substr(1));
    // Vector and 128-bit registers stay undeclared, which stops only a thread that uses one.
    if (!type) return lexer_.skip_past(";");
    do {
      const std::string_view name = lexer_.name();
      if (lexer_.accept("<")) {
        scopes_[scope_].ranges.push_back({name, lexer_.integer(), *type});
        lexer_.expect(">");
      } else {
        declare_register(scopes_[scope_], name, *type);
      }
    } while (lexer_.accept(","));
  }

  void parse_statement() {
    std::optional<Operand> guard;
    if (lexer_.accept("@")) guard = parse_operand(lexer_);
    const std::string_view word = lexer_.name();
    if (!guard && lexer_.accept(":")) return parse_label(word);

    Statement& statement = add_statement();
    statement.guard = std::move(guard);
    statement.opcode = word;
    while (lexer_.at_directive()) statement.opcode += lexer_.next();
    try {
      while (!lexer_.accept(";")) {
        if (!statement.operands.empty()) lexer_.expect(",");
        statement.operands.push_back(parse_operand(lexer_));
      }
    } catch (const Unsimulated& error) {
      statement.parse_error = error.what();
      lexer_.skip_past(";");
    }
  }

  void parse_label(std::string_view name) {
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      lexer_.skip_past(";");
    } else if (lexer_.accept(".branchtargets")) {
      scopes_[scope_].names[name] = {Form::table, uint32_t(function_.branch_tables.size())};
      table_scopes_.push_back(scope_);
      auto& table = function_.branch_tables.emplace_back();
      do {
        table.push_back(parse_operand(lexer_));
      } while (lexer_.accept(","));
    } else {
      scopes_[scope_].names[name] = {Form::label, uint32_t(function_.statements.size())};
    }
  }

  void open_scope() {
    function_.scope_parents.push_back(scope_);
    scope_ = scopes_.size();
    scopes_.emplace_back();
  }

  Statement& add_statement() {
    statement_scopes_.push_back(scope_);
    Statement& statement = function_.statements.emplace_back();
    statement.source = lines_.current();
    return statement;
  }

  void declare_variable(const Variable& type) {
    Variable variable = parse_declarator(lexer_, type);
    variable.scope = scope_;
    scopes_[scope_].names[variable.name] = {Form::variable, uint32_t(function_.variables.size())};
    function_.variables.push_back(variable);
  }

  Binding declare_register(LexicalScope& scope, std::string_view name, Type type) {
    function_.registers.push_back(type);
    return scope.names[name] = {Form::reg, uint32_t(function_.registers.size() - 1)};
  }

  std::optional<Binding> find(LexicalScope& scope, std::string_view name) {
    if (const auto known = scope.names.find(name); known != scope.names.end()) return known->second;
    for (const RegisterRange& range : scope.ranges) {
      if (range.holds(name)) return declare_register(scope, name, range.type);
    }
    return std::nullopt;
  }

  void bind(Operand& operand, uint32_t scope) {
    for (Operand& part : operand.parts) bind(part, scope);
    if (operand.form != Form::name) return;
    for (;; scope = function_.scope_parents[scope]) {
      if (const auto binding = find(scopes_[scope], operand.name)) {
        operand.form = binding->form;
        operand.index = binding->index;
        return;
      }
      if (scope == 0) return;
    }
  }

  Lexer lexer_;
  LineTracker lines_;
  Function function_;
  std::vector<LexicalScope> scopes_;
  std::vector<uint32_t> statement_scopes_;
  std::vector<uint32_t> table_scopes_;
  uint32_t scope_ = 0;
};

}  // namespace

Function parse_function(std::string_view text, const FileTable& files) {
  return Parser(text, files).parse();
}

}  // namespace opsweep::sim
