"""A user's SQL expression: checked to be of one row, and with each use of a column described."""

import json
import re
from functools import cache
from typing import Any, Literal, NamedTuple

from streamevals.errors import InputError
from streamevals.tables.database import connect, literal

Node = dict[str, Any]
Wish = Literal["value", "copy", "text"]  # a copy is text too, but NA among numbers is missing

_BEYOND_A_ROW = ("SUBQUERY", "WINDOW", "STAR", "LAMBDA", "PARAMETER")
_UNREPEATABLE = ("random", "uuid", "gen_random", "now", "today", "current_", "get_current")
_EQUALITIES = re.compile("COMPARE_(NOT_?)?(EQUAL|IN|DISTINCT_FROM)")
_JOINS_TEXT = ("||", "concat", "concat_ws")
_PASSES_ON = ("CASE_EXPR", "OPERATOR_COALESCE", "ifnull", "nullif")
_TESTS_FOR_NULL = ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL")
_HIDES_NULL = re.compile(
    "OPERATOR_COALESCE|.*DISTINCT_FROM|if|ifnull|greatest|least|concat.*|list.*"
)


class Use(NamedTuple):
    path: str
    wish: Wish  # what the column should be read as there, if it is text
    shows_null: bool  # whether a null there makes the result null, or else does not matter


def parse_sql(text: str, name: str, wish: Wish) -> tuple[str, list[Use]]:
    """The same SQL of the columns c0, c1 and so on, and what each of those stands for."""
    tree, uses = _tree_of(text), list[Use]()
    if tree["error"]:
        raise InputError(f"{name} is not SQL: {tree['error_message']}.")
    if _shape(tree) != _shape(_tree_of("1")):
        raise InputError(f"{name} is more than one expression.")

    def visit(node: Any, wish: Wish, shows_null: bool) -> None:
        if isinstance(node, list):
            for part in node:
                visit(part, wish, shows_null)
        elif isinstance(node, dict) and (path := _path(node)):
            uses.append(Use(path, wish, shows_null))
            node.clear()
            node |= {"class": "COLUMN_REF", "type": "COLUMN_REF"}
            node["column_names"] = [f"c{len(uses) - 1}"]
        elif isinstance(node, dict):
            if "class" in node:
                _refuse_beyond_a_row(node, name)
                wish = _wish_within(node, wish)
                shows_null = shows_null and not _HIDES_NULL.fullmatch(_operation(node))
            for key, part in node.items():
                visit(part, *(("value", False) if key == "when_expr" else (wish, shows_null)))
            if _operation(node) == "//":  # which DuckDB leaves unrounded for fractions
                _wrap(node, "trunc")

    visit(tree, wish, True)
    sql = _scalar(f"json_deserialize_sql({literal(json.dumps(tree))})")
    return sql.removeprefix("SELECT "), uses


def _operation(node: Node) -> str:
    return str(node.get("function_name") or node.get("type")) if "class" in node else ""


def _refuse_beyond_a_row(node: Node, name: str) -> None:
    if node["class"] in _BEYOND_A_ROW:
        raise InputError(f"{name} may use only the columns of one row.")
    if _operation(node).startswith(_UNREPEATABLE):
        raise InputError(f"{name} would give another answer each time. Write the value.")


def _wish_within(node: Node, outer: Wish) -> Wish:
    operation, sides = (
        _operation(node),
        node.get("children") or [node.get("left"), node.get("right")],
    )
    if _EQUALITIES.fullmatch(operation) and any(_constant(s, "STRING") is not None for s in sides):
        return "text"
    cast_to = node.get("type_expr", {}).get("type_name", "").lower()
    if operation in _JOINS_TEXT or cast_to in ("text", "varchar", "string"):
        return "text"
    if operation in _TESTS_FOR_NULL:
        return "copy"
    return outer if operation in _PASSES_ON else "value"


def _wrap(node: Node, function: str) -> None:
    (call,) = _tree_of(f"{function}(1)")["statements"][0]["node"]["select_list"]
    call["arguments"][0]["expression"] = dict(node)
    node.clear()
    node |= call


def _tree_of(expression: str) -> Node:
    statement = literal(f"SELECT ({expression}\n)")  # the line's end closes any comment
    tree: Node = json.loads(_scalar(f"json_serialize_sql({statement})"))
    return tree


def _shape(tree: Node) -> str:
    """All of a statement but its one expression."""
    first, *others = tree["statements"]
    node = first["node"] | {"select_list": len(first["node"].get("select_list", ()))}
    return json.dumps([node, others])


def _constant(node: Node | None, kind: str) -> str | None:
    spelled = (node or {}).get("literal", {})
    return spelled["text"] if spelled.get("kind") == kind else None


def _path(node: Node) -> str | None:
    """As every flag spells one, so that lists count from 0 here too."""
    if node.get("class") == "COLUMN_REF":
        return ".".join(node["column_names"])
    if _operation(node) not in ("ARRAY_EXTRACT", "STRUCT_EXTRACT"):
        return None
    outer, key = node["children"]
    if (path := _path(outer)) and (index := _constant(key, "INTEGER")):
        return f"{path}[{index}]"
    return f"{path}.{name}" if path and (name := _constant(key, "STRING")) else None


def _scalar(sql: str) -> str:
    with sealed(None).cursor() as cursor:
        return str(cursor.execute(f"SELECT {sql}").fetchone()[0])


@cache
def sealed(timezone: str | None) -> Any:
    """A connection that can reach no file and no network."""
    connection = connect(threads=1)
    connection.execute(f"SET GLOBAL TimeZone = {literal(timezone or 'UTC')}")
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")
    return connection
