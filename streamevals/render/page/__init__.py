"""The report as one HTML page that opens offline."""

from streamevals.render.page.destination import check_destination
from streamevals.render.page.document import chart_library, render, save_page
from streamevals.render.page.live import Alert, LivePage

__all__ = ["Alert", "LivePage", "chart_library", "check_destination", "render", "save_page"]
