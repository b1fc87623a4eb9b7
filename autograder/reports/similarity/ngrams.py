"""Split code into token n-grams that are invariant under renaming and reformatting."""

import functools
import re
import textwrap
from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass, field

from autograder.reports.tokens import BUILTINS, KEYWORDS, TOKEN

CODE_NGRAM_LENGTH, TEXT_NGRAM_LENGTH = 14, 7  # text means comments and written answers
MAX_TRIVIAL_LINES = 3  # shorter answers are alike by chance
MAX_CELL_CHARACTERS = 50_000  # characters of a cell that are compared
RESERVED_NAMES = KEYWORDS | BUILTINS | {"self"}  # the names that are not a student's to choose
DEFINITION = re.compile(r"^(?:def|class|import|from)\b.*(?:\n(?:[ \t)#].*)?)*+", re.M)


@dataclass
class TokenStream:
    """Tokens or words with their line numbers. Each n-gram is represented by its hash."""

    length: int  # of an n-gram
    texts: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def add(self, texts: list[str], line: int) -> None:
        self.texts += texts
        self.lines += [line] * len(texts)

    @functools.cached_property
    def ngrams(self) -> list[int]:
        return list(
            map(hash, zip(*(self.texts[offset:] for offset in range(self.length)), strict=False))
        )

    def find_lines(self, target_ngrams: Set[int]) -> Iterator[int]:
        for start, ngram in enumerate(self.ngrams):
            if ngram in target_ngrams:
                yield from range(self.lines[start], self.lines[start + self.length - 1] + 1)


@dataclass
class TokenizedCode:
    exact: TokenStream
    renamed: TokenStream  # every variable has the same name
    comments: TokenStream  # comments and docstrings

    @property
    def ngrams(self) -> list[int]:
        return self.renamed.ngrams + self.comments.ngrams

    def find_lines(self, target_ngrams: Set[int]) -> list[int]:
        return sorted(
            {*self.renamed.find_lines(target_ngrams), *self.comments.find_lines(target_ngrams)}
        )


@functools.lru_cache(maxsize=256)
def tokenize_code(source: str, template_lines: frozenset[str]) -> TokenizedCode:
    """Return the token streams of `source`, without the released notebook's `template_lines`."""
    source = source[:MAX_CELL_CHARACTERS]
    lines, trivial_lines = (
        [line.strip() for line in source.split("\n")],
        _find_trivial_lines(source, template_lines),
    )
    exact, renamed, comments = TokenStream(CODE_NGRAM_LENGTH), [], TokenStream(TEXT_NGRAM_LENGTH)
    previous, line, position = "", 1, 0
    for token in TOKEN.finditer(source):
        kind, text, start = token.lastgroup, token[0], token.start()
        line, position = line + source.count("\n", position, start), start
        line_text = lines[line - 1]
        if line_text in template_lines:
            pass
        elif kind == "comment" or (token["triple"] and line_text.startswith(text[:4].rstrip())):
            comments.add(_split_words(text), line)
        elif line_text not in trivial_lines:
            texts = _normalize_string(text) if kind == "string" else [text]
            is_variable = kind == "name" and text not in RESERVED_NAMES and previous != "."
            exact.add(texts, line)
            renamed += ["name"] if is_variable else texts
        previous = text
    return TokenizedCode(exact, TokenStream(CODE_NGRAM_LENGTH, renamed, exact.lines), comments)


def hash_text_ngrams(text: str) -> list[int]:
    """Return the hashes of the word n-grams in `text`."""
    return TokenStream(TEXT_NGRAM_LENGTH, _split_words(text[:MAX_CELL_CHARACTERS])).ngrams


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _normalize_string(text: str) -> list[str]:
    """Tokenize a string literal, ignoring its quote style and its f-string fields."""
    return ['"', re.sub(r"""["']|(?<=\{)[^{}]*""", "", text), '"']


def _find_trivial_lines(source: str, template_lines: Collection[str]) -> set[str]:
    """Return the lines of each definition or import with at most MAX_TRIVIAL_LINES of its own."""
    trivial_lines: set[str] = set()
    for text in DEFINITION.findall(textwrap.dedent(source)):
        lines = [line.strip() for line in text.split("\n")]
        if (
            sum(bool(line) and line[0] != "#" and line not in template_lines for line in lines[1:])
            <= MAX_TRIVIAL_LINES
        ):
            trivial_lines.update(lines)
    return trivial_lines
