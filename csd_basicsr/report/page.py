from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from csd_basicsr.errors import CSDError
from csd_basicsr.report import curves, grouping, markup, tables
from csd_basicsr.report.gallery import Gallery, Zooms
from csd_basicsr.runs.records import read_runs


def render_report(folders: list[Path], zooms: Zooms) -> str:
    runs = read_runs(folders)
    methods, sets = grouping.methods(runs), grouping.data_sets(runs)
    galleries = [Gallery(data_set, methods, zooms) for data_set in sets]
    if unknown := zooms.keys() - {name for gallery in galleries for name in gallery.entries}:
        raise CSDError(f"--zoom names {', '.join(sorted(unknown))}, which is in none of the data sets.")
    columns = tables.score_columns(methods, sets, titles := tables.metric_titles(sets))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        runs=runs,
        columns=columns,
        spans=tables.spans(columns),
        exports={"Markdown": markup.markdown(columns), "LaTeX": markup.latex(columns)},
        titles=titles,
        notes=[*grouping.reasons_apart(methods), *tables.omissions(sets)],
        charts=curves.charts(runs),
        width=curves.WIDTH,
        height=curves.HEIGHT,
        galleries=galleries,
    )
