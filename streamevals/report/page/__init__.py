"""The report as one HTML page that opens offline."""

from streamevals.report.page.destination import check_destination, write_page
from streamevals.report.page.document import chart_library, render
from streamevals.report.page.live import Alert, Live

__all__ = ["Alert", "Live", "chart_library", "check_destination", "render", "write_page"]
