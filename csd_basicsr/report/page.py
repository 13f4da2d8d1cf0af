"""Filling in `page.html` with the table, the curves and the galleries."""

from pathlib import Path

from csd_basicsr.errors import CSDError
from csd_basicsr.report import curves, grouping, markup, tables
from csd_basicsr.report.gallery import Gallery, Zooms
from csd_basicsr.report.templates import render
from csd_basicsr.runs.records import read_runs


def render_report(folders: list[Path], zooms: Zooms) -> str:
    """Return the HTML of one self-contained page that compares the runs in these folders."""
    runs = read_runs(folders)
    methods = grouping.group_methods(runs)
    data_sets = grouping.group_data_sets(runs)
    galleries = [Gallery(data_set, methods, zooms) for data_set in data_sets]
    _check_zooms(zooms, galleries)

    metric_titles = tables.metric_titles(data_sets)
    columns = tables.table_columns(methods, data_sets, metric_titles)
    return render(
        "page.html",
        runs=runs,
        columns=columns,
        group_spans=tables.group_spans(columns),
        exports={"Markdown": markup.markdown(columns), "LaTeX": markup.latex(columns)},
        metric_titles=metric_titles,
        notes=grouping.notes_on_unmerged_seeds(methods) + tables.notes_on_omitted_images(data_sets),
        charts=curves.charts(runs),
        chart_width=curves.WIDTH,
        chart_height=curves.HEIGHT,
        galleries=galleries,
    )


def _check_zooms(zooms: Zooms, galleries: list[Gallery]) -> None:
    """Refuse a zoom into an image that no data set has."""
    image_names = {name for gallery in galleries for name in gallery.images}
    unknown = sorted(zooms.keys() - image_names)
    if unknown:
        raise CSDError(f"--zoom names {', '.join(unknown)}, which is in none of the data sets.")
