// From the text of a PTX module to one kernel's Program.

#include <cctype>
#include <map>

#include "ptx/statement.h"

namespace virtual_gpu::ptx {
namespace {

using std::string_view;

/// Splits text into words, such as `ld.global.f32` or `-8`, and single marks of punctuation.
class Tokens {
 public:
  explicit Tokens(string_view text) : rest_(text) {}

  string_view peek() {
    while (!rest_.empty() && isspace(rest_[0])) rest_.remove_prefix(1);
    if (rest_.empty()) throw Fault("the PTX ends too early");
    size_t length = 0;
    while (length < rest_.size() && is_word_character(rest_[length])) ++length;
    return rest_.substr(0, std::max<size_t>(length, 1));
  }

  string_view next() {
    const string_view token = peek();
    rest_.remove_prefix(token.size());
    return token;
  }

  bool skip(string_view token) { return peek() == token && !next().empty(); }

  void expect(string_view token) {
    if (!skip(token)) throw Fault("expected `", token, "`");
  }

  void skip_statement() {
    while (next() != ";") continue;
  }

  string_view line() { return peek(), rest_.substr(0, rest_.find('\n')); }

 private:
  static bool is_word_character(char letter) {
    return isalnum(letter) || string_view("_.$%-").find(letter) != string_view::npos;
  }

  string_view rest_;
};

/// An integer, or the bits of a float: 0f3F800000 or 0d3FF0000000000000.
uint64_t number(string_view word) {
  const bool is_float = word.size() > 2 && (tolower(word[1]) == 'f' || tolower(word[1]) == 'd');
  return std::stoull(std::string(word.substr(is_float ? 2 : 0)), nullptr, is_float ? 16 : 0);
}

class Parser {
 public:
  Parser(string_view module, string_view kernel) : module_(module), tokens_(kernel) {}

  Program parse_kernel() {
    parse_signature();
    while (!scopes_.empty()) {
      const string_view line = tokens_.line();
      try {
        parse_body_item(line);
      } catch (const Fault& fault) {
        throw Fault(fault.what(), " in `", line, "`");
      }
    }
    // Dynamic shared memory begins where the static arrays end.
    program_.static_shared_bytes = ms_ops::round_up(program_.static_shared_bytes, 16);
    program_.shared_arrays[0].offset = program_.static_shared_bytes;
    for (int index : dynamic_shared_) {
      program_.constants.emplace_back(index, program_.static_shared_bytes);
    }
    resolve_branches();
    return std::move(program_);
  }

 private:
  void parse_signature() {
    while (!tokens_.skip("(")) tokens_.next();
    while (!tokens_.skip(")")) {
      tokens_.expect(".param");
      program_.parameters.push_back(declare(tokens_, program_.parameter_bytes));
      tokens_.skip(",");
    }
    while (!tokens_.skip("{")) {
      if (tokens_.next() == ".maxntid") program_.max_threads = number(tokens_.next());
    }
  }

  /// Parses `.align 8 .b8 name[24]`, and places the variable after the `used` bytes of its space.
  /// Its address is `base` plus that offset.
  Variable declare(Tokens& tokens, size_t& used, uint64_t base = 0) {
    size_t alignment = tokens.skip(".align") ? number(tokens.next()) : 0;
    size_t bytes = number(tokens.next().substr(2)) / 8;
    alignment = std::max(alignment, bytes);
    const string_view name = tokens.next();
    if (tokens.skip("[")) {
      bytes *= number(tokens.next());
      tokens.expect("]");
    }
    const size_t offset = ms_ops::round_up(used, alignment);
    used = offset + bytes;
    scopes_.front()[name] = constant(base + offset);
    return {offset, bytes};
  }

  void declare_shared(Tokens& tokens) {
    const uint64_t base = program_.shared_arrays.size() << kSharedOffsetBits;
    program_.shared_arrays.push_back(declare(tokens, program_.static_shared_bytes, base));
  }

  void parse_body_item(string_view line) {
    if (tokens_.skip("{")) {
      scopes_.emplace_back();
    } else if (tokens_.skip("}")) {
      scopes_.pop_back();
    } else if (tokens_.skip(".pragma")) {
      tokens_.skip_statement();
    } else if (tokens_.skip(".shared")) {
      declare_shared(tokens_);
      tokens_.expect(";");
    } else if (tokens_.skip(".reg")) {
      // Of `.reg .b32 %r<239>`, each register gets its number at its first use.
      tokens_.next();
      do scopes_.back()[tokens_.next()] = program_.registers++;
      while (tokens_.skip(","));
      tokens_.skip_statement();
    } else if (tokens_.peek()[0] == '$') {
      labels_[tokens_.next()] = program_.code.size();
      tokens_.expect(":");
    } else {
      parse_instruction(line);
    }
  }

  void parse_instruction(string_view line) {
    Instruction instruction;
    instruction.text = line;
    if (tokens_.skip("@")) {
      instruction.guard_is_negated = tokens_.skip("!");
      instruction.guard = register_of(tokens_.next());
    }
    Statement statement;
    string_view word = tokens_.next();
    for (size_t dot; (dot = word.rfind('.')) != string_view::npos; word = word.substr(0, dot)) {
      statement.modifiers.insert(statement.modifiers.begin(), word.substr(dot + 1));
    }
    statement.opcode = word;
    if (word.empty()) throw Fault("unknown directive");
    if (word == "bra") branches_.emplace_back(program_.code.size(), tokens_.next());
    while (!tokens_.skip(";")) {
      statement.operands.push_back(parse_operand(statement));
      tokens_.skip(",");
    }
    decode(statement, instruction);
    program_.code.push_back(std::move(instruction));
  }

  std::vector<int> parse_operand(Statement& statement) {
    const bool is_address = tokens_.skip("["), is_vector = tokens_.skip("{");
    std::vector<int> registers;
    do registers.push_back(register_of(tokens_.next()));
    while (tokens_.skip(is_vector ? "," : "|"));
    if (is_address && tokens_.skip("+")) statement.offset = number(tokens_.next());
    if (is_address || is_vector) tokens_.expect(is_address ? "]" : "}");
    return registers;
  }

  int register_of(string_view word) {
    if (isdigit(word[0]) || word[0] == '-') return constant(number(word));
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(word); found != scope->end()) return found->second;
    }
    if (word[0] != '%') return declare_from_module(word);
    // Ordinary registers are %r1, %rd2 and so on.
    if (!isdigit(word.back())) program_.special_registers.emplace_back(program_.registers, word);
    return scopes_.front()[word] = program_.registers++;
  }

  /// Shared arrays that several kernels use, and the dynamic one, are declared outside them.
  int declare_from_module(string_view name) {
    const size_t place = module_.find(ms_ops::concatenate(" ", name, "["));
    if (place == string_view::npos) throw Fault("unknown symbol ", name);
    Tokens declaration(module_.substr(module_.rfind('\n', place)));
    const bool is_dynamic = declaration.skip(".extern");
    declaration.expect(".shared");
    if (is_dynamic) {
      scopes_.front()[name] = dynamic_shared_.emplace_back(program_.registers++);
    } else {
      declare_shared(declaration);
    }
    return scopes_.front()[name];
  }

  int constant(uint64_t value) {
    const auto [entry, is_new] = constants_.try_emplace(value, program_.registers);
    if (is_new) program_.constants.emplace_back(program_.registers++, value);
    return entry->second;
  }

  void resolve_branches() {
    std::vector<Instruction>& code = program_.code;
    for (const auto& [index, label] : branches_) {
      code[index].target = labels_.at(label);
      // Lanes that jump to the final `ret` must not be waited for at a barrier.
      const Instruction& target = code.at(code[index].target);
      if (target.flow == Flow::kReturn && target.guard < 0) code[index].flow = Flow::kReturn;
    }
    find_reconvergence_points(code);
  }

  string_view module_;
  Tokens tokens_;
  Program program_;
  /// The registers of names, in the kernel and in each open `{`.
  std::vector<std::map<string_view, int>> scopes_{1};
  std::map<uint64_t, int> constants_;
  std::vector<int> dynamic_shared_;
  std::map<string_view, int> labels_;
  std::vector<std::pair<int, string_view>> branches_;
};

}  // namespace

Program parse(string_view module, string_view name) {
  const size_t start = module.find(ms_ops::concatenate(".entry ", name, "("));
  if (start == string_view::npos) throw Fault("the PTX is compressed, or lacks ", name);
  return Parser(module, module.substr(start)).parse_kernel();
}

}  // namespace virtual_gpu::ptx
