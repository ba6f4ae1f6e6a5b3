"""Filling in the template."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from streamevals.render import layout, text
from streamevals.render.page import curves, groups, summary
from streamevals.render.page.destination import write_page
from streamevals.render.page.live import Live
from streamevals.results.overview import Overview
from streamevals.state.files import FilePath


def render(
    overview: Overview, live: Live | None = None, *, metrics: Sequence[str] | None = None
) -> str:
    """The whole page. `metrics` are the ones to lead with, and to give for each group."""
    report = overview.overall
    leading = list(metrics or text.headline(report) or ["predictions"])
    if overview.groups and (order := overview.groups.sorted_by) and order not in ("n", *leading):
        leading.insert(0, order)
    grids = groups.group_grids(overview, leading)
    data = {
        "scores": curves.score_charts(report),
        "calibration": curves.calibration_chart(report),
        "errors": curves.error_chart(report),
        "groups": grids,
        "leading": leading,
        "classes": groups.class_grid(report),
        "every": overview.groups.every if overview.groups else None,
        "timezone": overview.groups.timezone if overview.groups else None,
        "refresh": live and live.refresh_seconds,
    }
    page = _template().render(
        report=report,
        live=live,
        data=data,
        facts=[*summary.facts(overview, grids), *(live.facts if live else ())],
        readings=summary.readings(report, leading),
        undefined=text.undefined(report, list(report)),
        summary=summary,
        mistakes=layout.mistakes,
        chart_library=chart_library,
        asset=_asset,
    )
    return page.encode(errors="backslashreplace").decode()  # a lone surrogate has no UTF-8


def save_page(
    overview: Overview, path: FilePath | None, metrics: Sequence[str] | None = None
) -> str:
    """The page. With `path`, it is also written there."""
    page = render(overview, metrics=metrics)
    if path is not None:
        write_page(path, page)
    return page


@cache
def chart_library() -> str:
    """plotly.js, as its makers ship it in their Python package."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("page.html.jinja")
