#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ir/shape.h"

namespace fusor {

// Reads HLO text a piece at a time, skipping white space and comments. HLO's small grammars
// (`2x3`, `1_1x0_0`, `b01f->b01f`) share no set of tokens, so the parser says what it expects.
//
// The first error sticks and moves the scanner to the end of the text. Every loop stops there, so
// a parser reads straight on and checks `status()` once.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  const absl::Status& status() const { return status_; }
  // Reports `message` at the current place, with its line, column and a caret.
  void Fail(std::string_view message);
  // Reports it at the start of `word`, which the scanner returned earlier.
  void FailAt(std::string_view word, std::string_view message);

  // The next thing's place, for FailAt.
  std::string_view Here();
  bool AtEnd();
  bool Peek(std::string_view text);
  bool PeekDigit();
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  // Like Accept, for a whole word.
  bool AcceptWord(std::string_view word);
  // Like Accept, with no white space before it: the `x` of `2x3`.
  bool AcceptAdjacent(char c);
  // Whether a shape comes next.
  bool PeekShape();

  // A name, keyword or number. A leading `%` is dropped.
  std::string_view Word(std::string_view what);
  int64_t Integer();
  std::string QuotedString();
  // Calls `item` for each entry of a comma-separated list between `open` and `close`.
  void List(std::string_view open, std::string_view close, absl::FunctionRef<void()> item);
  Dims IntegerList();
  // Skips one attribute value, with whatever it has in brackets or quotes, and returns it.
  std::string_view SkipValue();

 private:
  void SkipSpace();
  size_t WordLength() const;

  std::string_view text_;
  std::string_view rest_;
  absl::Status status_;
};

}  // namespace fusor
