"""SQL text to a tree. Only the forms that are named here pass, so nothing can read a file or another row."""

from decimal import Decimal
from itertools import accumulate
from typing import Any, ClassVar

from sqlglot import Dialect, TokenType, errors, exp, parser, tokens

from graphetl import limits
from graphetl.sql.tree import Call, Column, Constant, Node, SqlError
from graphetl.text import quoted

_COMPARISONS = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_BINARY = ("this", "expression")
# For each of sqlglot's nodes that is a plain call: our name for it, and the keys of its arguments in order.
_CALLS: dict[type, tuple[str, tuple[str, ...]]] = {
    **{node: (name, _BINARY) for node, name in _COMPARISONS.items()},
    exp.Add: ("+", _BINARY),
    exp.Sub: ("-", _BINARY),
    exp.Mul: ("*", _BINARY),
    exp.Div: ("/", _BINARY),
    exp.Mod: ("%", _BINARY),
    exp.IntDiv: ("DIV", _BINARY),
    exp.BitwiseAnd: ("&", _BINARY),
    exp.BitwiseOr: ("|", _BINARY),
    exp.DPipe: ("||", _BINARY),
    exp.Like: ("LIKE", _BINARY),
    exp.ILike: ("ILIKE", _BINARY),
    exp.RegexpLike: ("REGEXP_LIKE", _BINARY),
    exp.Is: ("IS", _BINARY),
    exp.Extract: ("DATE_PART", _BINARY),
    exp.Neg: ("NEGATE", ("this",)),
    exp.Not: ("NOT", ("this",)),
    exp.Between: ("BETWEEN", ("this", "low", "high")),
    exp.In: ("IN", ("this", "expressions")),
    exp.If: ("CASE", ("this", "true", "false")),
    exp.Substring: ("SUBSTRING", ("this", "start", "length")),
    exp.StrPosition: ("STRPOS", ("this", "substr")),
    exp.Trim: ("TRIM", _BINARY),
}
_HARMLESS_KEYS = ("negate", "safe", "typed", "position")
_TRIMS = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}
_OPENERS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE)
_CLOSERS = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END)


class _RowSql(Dialect):
    """Standard SQL in which a function keeps the name and arguments that it is written with."""

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar = ['"', "`"]

    class Parser(parser.Parser):
        IS_PREDICATE_PRECEDENCE = parser.IsPredicatePrecedence.LOW  # `a = b IS NULL` asks about `a = b`
        FUNCTIONS: ClassVar = {}
        FUNCTION_PARSERS: ClassVar = {
            name: parser.Parser.FUNCTION_PARSERS[name]
            for name in ("CAST", "TRY_CAST", "EXTRACT", "SUBSTRING", "TRIM", "POSITION")
        }


def parse(text: str, noun: str) -> Node:
    """Raises `SqlError` for anything but one expression. `noun` is what a message says that it should be."""
    dialect = _RowSql()
    try:
        words = dialect.tokenize(text)
        depths = accumulate((word.token_type in _OPENERS) - (word.token_type in _CLOSERS) for word in words)
        if max(depths, default=0) > limits.SQL_BRACKETS:
            raise _too_deep()
        expressions = dialect.parser().parse_into(exp.Condition, words, text)
    except errors.ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise _too_deep() from None
        place = error.errors[0].get("highlight") if error.errors else None
        raise SqlError(f"is not an SQL {noun}" + (f": it goes wrong at {quoted(place)}" if place else "")) from None
    except errors.TokenError:
        raise SqlError(f"is not an SQL {noun}: a quote or a comment is never closed") from None
    if len(expressions) != 1 or expressions[0] is None:
        raise SqlError(f"is not an SQL {noun}: it must be one expression")
    return _node(expressions[0], 0)


def _too_deep() -> SqlError:
    return SqlError(
        f"nests too deeply: the limits are {limits.SQL_BRACKETS} brackets and {limits.SQL_DEPTH} operators",
        "a list of alternatives can have any length, with OR or with IN",
    )


def _unsupported(node: Any) -> SqlError:
    if node.find(exp.Query, exp.Window):
        return SqlError("must be true or false for each row on its own, so it cannot use SELECT or OVER")
    return SqlError(f"cannot use {quoted(node.sql())}")


def _node(node: Any, depth: int) -> Node:
    if depth > limits.SQL_DEPTH:
        raise _too_deep()
    if isinstance(node, exp.Paren):
        return _node(node.this, depth + 1)
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier) and not node.db:
        return Column(node.table, node.name)
    if isinstance(node, exp.Literal):
        return Constant(node.this if node.is_string else _number(node.this))
    if isinstance(node, exp.Boolean | exp.Var):
        return Constant(node.this)
    if isinstance(node, exp.Null):
        return Constant(None)
    name, arguments = _call(node)
    call = Call(name, tuple(_node(argument, depth + 1) for argument in arguments))
    return Call("NOT", (call,)) if node.args.get("negate") else call


def _number(text: str) -> int | Decimal | float:
    try:
        if "e" in text.lower() or len(text) > 36:
            return float(text)
        return Decimal(text) if "." in text else int(text)
    except (ValueError, ArithmeticError):
        raise SqlError(f"has {quoted(text)}, which is not a number") from None


def _call(node: Any) -> tuple[str, list[Any]]:
    """The name and the arguments of a node that computes something."""
    if isinstance(node, exp.And | exp.Or):  # as one call, a long chain costs no depth
        return node.key.upper(), list(node.flatten(unnest=False))
    if isinstance(node, exp.Anonymous):
        return node.name.upper(), [argument for argument in node.expressions if not isinstance(argument, exp.Star)]
    if isinstance(node, exp.Distinct) and not node.args.get("on"):
        return "DISTINCT", node.expressions
    if isinstance(node, exp.Filter):
        return "FILTER", [node.this, node.expression.this]
    if isinstance(node, exp.Case):
        return _case(node)
    if isinstance(node, exp.Cast) and not node.args.get("format"):
        name = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
        sizes = [size.this for size in node.to.expressions if isinstance(size, exp.DataTypeParam)]
        return name, [node.this, exp.Literal.string(getattr(node.to.this, "name", "")), *sizes]
    if isinstance(node, exp.Interval) and isinstance(node.this, exp.Literal):
        return "INTERVAL", [exp.Literal.string(f"{node.name} {node.text('unit')}")]
    if isinstance(node, exp.Escape) and isinstance(node.this, exp.Like | exp.ILike):
        name, arguments = _plain_call(node.this)
        call = exp.Anonymous(this=name, expressions=[*arguments, node.expression])
        return ("NOT", [call]) if node.this.args.get("negate") else _call(call)
    return _plain_call(node)


def _plain_call(node: Any) -> tuple[str, list[Any]]:
    if type(node) not in _CALLS:
        raise _unsupported(node)
    name, keys = _CALLS[type(node)]
    if any(value and key not in (*keys, *_HARMLESS_KEYS) for key, value in node.args.items()):
        raise _unsupported(node)
    arguments = []
    for key in keys:
        value = node.args.get(key)
        arguments += value if isinstance(value, list) else [value]
    if type(node) in _COMPARISONS and any(type(argument) in _COMPARISONS for argument in arguments):
        raise SqlError(f"chains two comparisons in {quoted(node.sql())}", "join them with AND, or add brackets")
    if isinstance(node, exp.Trim):
        name = _TRIMS.get(node.args.get("position") or "", name)
    return name, [argument for argument in arguments if argument is not None]


def _case(node: Any) -> tuple[str, list[Any]]:
    """The arguments are each condition and its result in turn, then the result where none holds."""
    branches = [part for branch in node.args["ifs"] for part in (branch.this, branch.args["true"])]
    branches.append(node.args.get("default") or exp.Null())
    return ("CASE", branches) if node.this is None else ("CASE OF", [node.this, *branches])
