#include "ir/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "support/status.h"

namespace fusor {

Scanner::Scanner(std::string_view text)
    : text_(absl::StripPrefix(text, "\xEF\xBB\xBF")), rest_(text_) {}

void Scanner::Fail(std::string_view message) { FailAt(Here(), message); }

std::string_view Scanner::Here() {
  SkipSpace();
  return rest_.substr(0, 0);
}

void Scanner::FailAt(std::string_view word, std::string_view message) {
  if (!status_.ok()) return;
  constexpr size_t kContext = 60;
  const std::string_view before = text_.substr(0, word.data() - text_.data());
  const size_t column = before.size() - (before.rfind('\n') + 1);
  const size_t shown = std::min(column, kContext);
  std::string excerpt(text_.substr(before.size() - shown, shown + kContext));
  excerpt.resize(std::min(excerpt.find_first_of("\r\n", shown), excerpt.size()));
  std::ranges::replace_if(excerpt, absl::ascii_iscntrl, ' ');
  const bool at_end = before.size() + word.size() == text_.size();
  status_ = InvalidArgument("line ", std::ranges::count(before, '\n') + 1, ", column ", column + 1,
                            ": ", message, at_end ? ", but the text ends; is it cut short?" : "",
                            "\n  ", excerpt, "\n  ", std::string(shown, ' '), "^");
  rest_.remove_prefix(rest_.size());
}

void Scanner::SkipSpace() {
  while (true) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    const bool to_line_end = rest_.starts_with("//");
    if (!to_line_end && !rest_.starts_with("/*")) return;
    const size_t end = to_line_end ? rest_.find_first_of("\r\n") : rest_.find("*/", 2);
    if (!to_line_end && end == std::string_view::npos)
      return FailAt(rest_.substr(0, 2), "this comment has no end");
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + (to_line_end ? 1 : 2));
  }
}

size_t Scanner::WordLength() const {
  const auto in_word = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_.-+", c);
  };
  return std::ranges::find_if_not(rest_, in_word) - rest_.begin();
}

bool Scanner::AtEnd() {
  SkipSpace();
  return rest_.empty();
}

bool Scanner::Peek(std::string_view text) { return !AtEnd() && rest_.starts_with(text); }
bool Scanner::PeekDigit() { return !AtEnd() && absl::ascii_isdigit(rest_[0]); }
bool Scanner::Accept(std::string_view text) {
  return !AtEnd() && absl::ConsumePrefix(&rest_, text);
}
bool Scanner::AcceptAdjacent(char c) { return absl::ConsumePrefix(&rest_, {&c, 1}); }

void Scanner::Expect(std::string_view text) {
  if (!Accept(text)) Fail(absl::StrCat("expected '", text, "'"));
}

bool Scanner::AcceptWord(std::string_view word) {
  return Peek(word) && WordLength() == word.size() && Accept(word);
}

bool Scanner::PeekShape() { return Peek("(") || rest_.substr(WordLength()).starts_with('['); }

std::string_view Scanner::Word(std::string_view what) {
  Accept("%");
  const std::string_view word = rest_.substr(0, WordLength());
  rest_.remove_prefix(word.size());
  if (word.empty()) Fail(absl::StrCat("expected ", what));
  return word;
}

int64_t Scanner::Integer() {
  SkipSpace();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
  if (error == std::errc()) {
    rest_.remove_prefix(end - rest_.begin());
  } else {
    Fail("expected a 64-bit integer");
  }
  return value;
}

std::string Scanner::QuotedString() {
  Expect("\"");
  size_t end = 0;
  while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
  const std::string_view escaped = rest_.substr(0, end);
  rest_.remove_prefix(escaped.size());
  Expect("\"");
  std::string value;
  if (!absl::CUnescape(escaped, &value)) FailAt(escaped, "the string has a bad escape");
  return value;
}

void Scanner::List(std::string_view open, std::string_view close, absl::FunctionRef<void()> item) {
  Expect(open);
  if (Accept(close)) return;
  do {
    item();
  } while (Accept(","));
  if (!Accept(close)) Fail(absl::StrCat("expected ',' or '", close, "'"));
}

Dims Scanner::IntegerList() {
  Dims values;
  List("{", "}", [&] { values.push_back(Integer()); });
  return values;
}

std::string_view Scanner::SkipValue() {
  SkipSpace();
  const std::string_view start = rest_;
  int depth = 0;
  for (bool is_quoted = false; !rest_.empty(); rest_.remove_prefix(1)) {
    const char c = rest_[0];
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted && c == '\\' && rest_.size() > 1) rest_.remove_prefix(1);
    if (is_quoted) {
      if (rest_.size() > 1) continue;
      FailAt(start.substr(0, 1), "expected a closing quote");
      return {};
    }
    if (depth == 0 && (absl::ascii_isspace(c) || absl::StrContains(",)]}", c))) break;
    if (absl::StrContains("([{", c)) ++depth;
    if (absl::StrContains(")]}", c)) --depth;
  }
  if (depth > 0) Fail("expected a closing bracket");
  return start.substr(0, start.size() - rest_.size());
}

}  // namespace fusor
