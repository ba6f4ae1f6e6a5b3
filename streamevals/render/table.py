"""A table of text, for a terminal or a notebook. Whatever a cell holds stays text."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

from streamevals.formatting import printable

WIDTH = 80
_GAP = "  "


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1  # the first columns hold names: set to the left, and cut short to fit
    narrowest: int = 12  # that they are cut to

    def __str__(self) -> str:
        from rich.cells import cell_len, set_cell_size

        lines = [[printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        while self.names and sum(widths) + len(_GAP) * (len(widths) - 1) > WIDTH:
            widest = max(range(self.names), key=widths.__getitem__)
            if widths[widest] <= self.narrowest:
                break
            widths[widest] = min(widths[widest] - 1, WIDTH)

        def fitted(column: int, cell: str) -> str:
            spare = widths[column] - cell_len(cell)
            if spare < 0:  # names often differ only at their ends
                tail = cell[-(widths[column] // 3) :]
                return set_cell_size(cell, widths[column] - 2 - cell_len(tail)) + ".." + tail
            return cell + " " * spare if column < self.names else " " * spare + cell

        return "\n".join(_GAP.join(map(fitted, range(len(line)), line)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        body = "".join(row("td", cells) for cells in self.rows)
        return f"<table><thead>{row('th', self.header)}</thead><tbody>{body}</tbody></table>"


class Printable:
    """Shown as paragraphs and tables, in a terminal and in a notebook."""

    def blocks(self) -> Sequence[str | TextTable]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return rendered(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def as_html(blocks: Sequence[str | TextTable]) -> str:
    return "".join(
        f"<p>{html.escape(block)}</p>" if isinstance(block, str) else block._repr_html_()
        for block in blocks
    )


def rendered(blocks: Sequence[str | TextTable]) -> str:
    from textwrap import fill

    return "\n\n".join(
        "\n".join(
            fill(printable(line), WIDTH, break_on_hyphens=False) for line in block.split("\n")
        )
        if isinstance(block, str)
        else str(block)
        for block in blocks
    )
