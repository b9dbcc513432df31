"""Rewrites a query so that whatever it calculates, compares or sorts goes through `functions`.

It finds only where each operand begins and ends, and leaves all else as written. SQLite has already
accepted the query when the result runs, so nothing here checks its syntax.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from . import names

_KEYWORDS = {
    *("all", "and", "as", "between", "by", "case", "distinct", "else", "escape", "except", "from", "group"),
    *("having", "in", "intersect", "is", "join", "limit", "not", "on", "or", "order", "select", "then"),
    *("union", "using", "values", "when", "where"),
}
_AFTER_COLUMNS = {"from", "where", "group", "order", "limit", "union", "except", "intersect", ";"}
_NUMERIC = {
    *("abs", "avg", "ceil", "ceiling", "exp", "floor", "ln", "log", "log10", "mod", "pow", "power"),
    *("round", "sign", "sqrt", "sum", "total", "trunc"),
}
_EQUALITIES = {"=", "==", "!=", "<>", "is", "in", "like", "between"}
_COMPARISONS = ("<", "<=", ">", ">=")


@dataclass(frozen=True)
class _Part:
    """A keyword, a sign, or a whole operand."""

    sql: str
    start: int
    end: int
    word: str = ""  # The token in lower case, if it is one and has no quotes.
    is_operand: bool = True
    name: str | None = None  # The key of the column or the alias that it may be.
    as_written: bool = False  # It has a COLLATE or is a row of values, so SQLite itself compares it.


def rewritten(sql: str, plain_text: Collection[str], *, has_unsized: bool) -> str:
    """`plain_text` names columns that sort well as they are. `has_unsized` says that some others do not."""
    return _sql(_Rewriter(sql, plain_text, has_unsized).group(None)[0])


class _Rewriter:
    def __init__(self, sql: str, plain_text: Collection[str], has_unsized: bool) -> None:
        self._source = sql
        self._tokens = _tokens(sql)
        self._plain_text = plain_text
        self._has_unsized = has_unsized

    def group(self, closer: str | None) -> tuple[list[_Part], int]:
        """The parts up to the closing token, and where that ends."""
        parts: list[_Part] = []
        end = len(self._source)
        for token in self._tokens:
            if token.word == closer:
                end = token.end
                break
            if token.word == "case":
                inner, close = self.group("end")
                parts.append(_Part(f"CASE {_sql(inner)} END", token.start, close))
            elif token.word == "(":
                parts.append(self._brackets(parts, token))
            else:
                parts.append(token)
        return self._clauses(_operations(parts)), end

    def _brackets(self, before: list[_Part], opening: _Part) -> _Part:
        """Takes the function's name off the end of `before`, if there is one."""
        inner, end = self.group(")")
        if not (before and before[-1].is_operand and before[-1].word and before[-1].name):
            is_row = len(_split(inner)) > 1 and inner[0].word not in ("select", "with")
            if len(inner) == 1 and inner[0].is_operand:
                return replace(inner[0], sql=f"({inner[0].sql})", start=opening.start, end=end, word="")
            return _Part(f"({_sql(inner)})", opening.start, end, as_written=is_row)
        function = before.pop()
        name, guard = function.word, None
        if name in _NUMERIC or (name in ("printf", "format") and inner and _formats_numbers(inner[0].sql)):
            guard = _figure
        elif name in ("min", "max"):
            guard = self._sized
        elif name == "cast" and re.search(
            r"\bas \w*(int|real|floa|doub|num|dec)[^']*$", _sql(inner[1:]).lower()
        ):
            inner[0] = _figure(inner[0])
        if guard:
            skipped = 1 if name in ("printf", "format") else 0
            arguments = [_guarded(argument, guard) for argument in _split(inner)[skipped:]]
            text = " , ".join([*(part.sql for part in inner[:skipped]), *arguments])
        else:
            text = _sql(inner)
        # Python's window functions are not safe in every release, so a running sum stays SQLite's own.
        if name in ("sum", "avg") and not re.match(r"\s*(over|filter)\b", self._source[end:], re.IGNORECASE):
            name = f"exact_{name}"
        return _Part(f"{name}({text})", function.start, end, word=name if name in ("over", "filter") else "")

    def _sized(self, part: _Part) -> _Part:
        if not self._has_unsized or part.as_written or part.name in self._plain_text:
            return part
        return replace(part, sql=f"sized({part.sql}) COLLATE by_size")

    def _clauses(self, parts: list[_Part]) -> list[_Part]:
        words = [part.word for part in parts]
        columns: list[list[_Part]] = []
        for at, word in enumerate(words):
            if word == "select":
                first = at + 1 + (words[at + 1 : at + 2] in (["distinct"], ["all"]))
                last = next((n for n in range(first, len(parts)) if words[n] in _AFTER_COLUMNS), len(parts))
                columns = _split(parts[first:last])
                self._keep_names(parts, first, columns)
            elif word == "by" and words[at - 1] == "order":
                self._order(parts, at + 1, columns)
        return parts

    def _keep_names(self, parts: list[_Part], at: int, columns: list[list[_Part]]) -> None:
        """A result's column is named by its text, which has changed."""
        for column in columns:
            at += len(column) + 1
            if column and column[-1].is_operand and not _alias(column) and (column[1:] or not column[0].name):
                name = names.quote(self._source[column[0].start : column[-1].end], "`")
                parts[at - 2] = replace(column[-1], sql=f"{column[-1].sql} AS {name}")

    def _order(self, parts: list[_Part], at: int, columns: list[list[_Part]]) -> None:
        """Words and empty cells go last, whichever way the rest is sorted."""
        last = next((n for n in range(at, len(parts)) if parts[n].word in ("limit", ";")), len(parts))
        for term in _split(parts[at:last]):
            words = [part.word for part in term[1:]]
            end = at + (words[:1] in (["asc"], ["desc"]))
            if term and (not words or words[0] in ("asc", "desc", "nulls", "rows", "range", "groups")):
                if "nulls" not in words:
                    parts[end] = replace(parts[end], sql=f"{parts[end].sql} NULLS LAST")
                key = _referred(term[0], columns)
                if (sized := self._sized(key)) is not key:
                    parts[at] = replace(parts[at], sql=f"{sized.sql} IS NOT ({key.sql}), {parts[at].sql}")
            at += len(term) + 1


def _tokens(sql: str) -> Iterator[_Part]:
    for token in names.tokens(sql):
        text = token[0]
        if token["quoted"]:
            name = None if text[0] == "'" else names.key(names.unquote(token))
            yield _Part(text, *token.span(), name=name)
        else:
            is_operand = not token["sign"] and text.lower() not in _KEYWORDS
            name = names.key(text) if is_operand and not token["literal"] else None
            yield _Part(text, *token.span(), text.lower(), is_operand, name)


def _operations(parts: list[_Part]) -> list[_Part]:
    """Joins operands by SQLite's order of operators, from the tightest to the comparisons."""
    parts = _signed(_windowed(parts))
    parts = _folded(parts, ("||", "->", "->>"), _sql)
    parts = _folded(parts, ("*", "/", "%"), _calculated)
    parts = _folded(parts, ("+", "-"), _calculated)
    parts = _folded(parts, ("&", "|", "<<", ">>"), _sql)
    parts = _folded(parts, _COMPARISONS, _compared)
    return _betweens(parts)


def _windowed(parts: list[_Part]) -> list[_Part]:
    """Joins what belongs to the operand before it: `t.name`, `OVER (…)`, `FILTER (…)` and `COLLATE …`."""
    out: list[_Part] = []
    for part in parts:
        last = out[-1].word if out else ""
        if (
            len(out) > 1
            and last in (".", "collate", "over")
            and out[-1].sql.lower() == last
            and part.is_operand
        ):
            name = part.name if last == "." else None
            out[-2:] = [replace(_joined([*out[-2:], part], _sql), name=name, as_written=last == "collate")]
        elif out and part.word in ("over", "filter") and part.name is None:
            out[-1] = _joined([out[-1], part], _sql)
        else:
            out.append(part)
    return out


def _signed(parts: list[_Part]) -> list[_Part]:
    out = list(parts)
    for at in reversed(range(len(out) - 1)):
        sign, operand = out[at : at + 2]
        if sign.word in ("-", "+", "~") and operand.is_operand and not (at and out[at - 1].is_operand):
            out[at : at + 2] = [_joined([sign, _figure(operand)], _sql)]
    return out


def _folded(parts: list[_Part], signs: Collection[str], write: Callable[[list[_Part]], str]) -> list[_Part]:
    runs: list[list[_Part]] = []
    for part in parts:
        if len(runs) > 1 and part.is_operand and runs[-1][0].word in signs and runs[-2][0].is_operand:
            runs[-2:] = [[*runs[-2], *runs[-1], part]]
        else:
            runs.append([part])
    return [_joined(run, write) if run[1:] else run[0] for run in runs]


def _calculated(run: list[_Part]) -> str:
    return f"calculate({', '.join(part.sql if part.is_operand else repr(part.sql) for part in run)})"


def _compared(run: list[_Part]) -> str:
    if len(run) > 3 or any(part.as_written for part in run):
        return _sql(run)
    return f"(compare({run[0].sql}, {run[2].sql}) {run[1].sql} 0)"


def _betweens(parts: list[_Part]) -> list[_Part]:
    out: list[_Part] = []
    for part in parts:
        out.append(part)
        words = [each.word for each in out[-5:]]
        if words[-4:-3] == ["between"] and words[-2] == "and" and len(words) == 5:
            run = out[-6:] if words[0] == "not" else out[-5:]
            value, low, high = run[0], run[-3], run[-1]
            # `a = b BETWEEN 0 AND 1` tests the equality, not b.
            is_own = not any(each.word in _EQUALITIES for each in out[-len(run) - 1 : -len(run)])
            if is_own and all(each.is_operand and not each.as_written for each in (value, low, high)):
                within = f"compare({value.sql}, {low.sql}) >= 0 AND compare({value.sql}, {high.sql}) <= 0"
                sql = f"(NOT ({within}))" if words[0] == "not" else f"({within})"
                out[-len(run) :] = [_Part(sql, value.start, high.end)]
    return out


def _referred(term: _Part, columns: list[list[_Part]]) -> _Part:
    """What `ORDER BY 2` or `ORDER BY alias` sorts by."""
    found = [
        column
        for column in columns
        if term.name and _alias(column) == term.name and "." not in term.sql.split()
    ]
    if term.word.isdecimal():
        found = columns[int(term.word) - 1 :][:1]
        if any(column[-1].word == "*" for column in columns[: int(term.word)] if column):
            # No such column, so that the query is refused if it comes to be guarded.
            return replace(term, sql="`ORDER BY a name, not a number, after *`")
    if not found or not found[0]:
        return term
    value = [part for part in found[0][: -1 if _alias(found[0]) else None] if part.word != "as"]
    return _joined(value, _sql) if value[1:] else value[0]


def _alias(column: list[_Part]) -> str | None:
    if len(column) > 1 and (column[-2].word == "as" or column[-2].is_operand):
        return column[-1].name or column[-1].sql
    return None


def _guarded(argument: list[_Part], guard: Callable[[_Part], _Part]) -> str:
    if argument and argument[0].word in ("distinct", "all"):
        return f"{argument[0].sql} {_guarded(argument[1:], guard)}"
    return guard(argument[0]).sql if len(argument) == 1 else _sql(argument)


def _figure(part: _Part) -> _Part:
    return part if part.word[:1].isdecimal() else replace(part, sql=f"figure({part.sql})")


def _formats_numbers(pattern: str) -> bool:
    return pattern.startswith("'") and not re.search(r"%[-\d.!]*[sqQwzc]", pattern)


def _split(parts: list[_Part]) -> list[list[_Part]]:
    lists: list[list[_Part]] = [[]]
    for part in parts:
        if part.word == ",":
            lists.append([])
        else:
            lists[-1].append(part)
    return lists


def _joined(parts: list[_Part], write: Callable[[list[_Part]], str]) -> _Part:
    return _Part(
        write(parts), parts[0].start, parts[-1].end, as_written=any(part.as_written for part in parts)
    )


def _sql(parts: list[_Part]) -> str:
    return " ".join(part.sql for part in parts)
