"""Results as text, JSON, CSV and a page. Importing this lets them print themselves."""

from streamevals.render.ratios import ratio_blocks
from streamevals.render.table import as_html, rendered
from streamevals.render.text import blocks_of
from streamevals.results import display
from streamevals.results.overview import Overview, RowCounts
from streamevals.results.ratios import Ratios
from streamevals.results.report import Report
from streamevals.results.reports import Reports
from streamevals.state.files import FilePath


def _as_page(result: Report | Reports, path: FilePath | None) -> str:
    from streamevals.render.page import save_page

    total, groups = (result.total(), result) if isinstance(result, Reports) else (result, None)
    return save_page(Overview(total, groups, RowCounts(total.n, total.n)), path)


display.as_text.register(display.Displayed, lambda result: rendered(blocks_of(result)))
display.as_notebook_html.register(display.Displayed, lambda result: as_html(blocks_of(result)))
display.as_text.register(Ratios, lambda result: rendered(ratio_blocks(result)))
display.as_notebook_html.register(Ratios, lambda result: as_html(ratio_blocks(result)))
display.as_page.register(display.Displayed, _as_page)
