"""Score weights on real photos, and print the figures as JSON. A measure whose data is not given is left out."""

import argparse
import json
import sys
from pathlib import Path

from csd_basicsr import CSDError, Enhancer
from quality.scoring import RunRequest, score


def folder(text: str) -> Path:
    """Refuse a mistyped path at once, not after minutes of scoring the other sets."""
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text)


def parse_flags() -> argparse.Namespace:
    # A flag that is not given keeps its default in `RunRequest`.
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("model", help="a shipped name or a checkpoint")

    whole = parser.add_argument_group("folders or LMDBs that are scored whole")
    whole.add_argument("--lol", type=folder, nargs=2, metavar=("LOW", "HIGH"), help="gives 'lol'")
    whole.add_argument("--fivek", type=folder, nargs=2, metavar=("INPUT", "TARGET"), help="gives 'fivek' and 'kept'")
    whole.add_argument("--night", type=folder, metavar="FOLDER", help="such as LIME's photos; gives 'night'")
    whole.add_argument(
        "--highlights", type=folder, nargs="+", metavar="FOLDER", help="such as LIME's and NPE's; gives 'highlights'"
    )

    public = parser.add_argument_group("public sets with a fixed split, laid out as docs/quality.md says")
    public.add_argument("--split", choices=("val", "test"), help="default: test; choose between recipes on val")
    public.add_argument("--sice", type=folder, metavar="FOLDER", help="gives 'brackets' and 'regions'")
    public.add_argument(
        "--uneven", type=folder, nargs="+", metavar="FOLDER", help="LIME and NPE, which 'regions' needs for the test"
    )
    public.add_argument("--renoir", type=folder, metavar="FOLDER", help="gives 'noise'")
    public.add_argument("--darkface", type=folder, metavar="FOLDER", help="gives 'deep_nights'")
    public.add_argument("--duts", type=folder, metavar="FOLDER", help="gives 'everyday' and 'lit_subjects'")
    public.add_argument("--backlit", type=folder, metavar="FOLDER", help="gives 'backlit'")
    public.add_argument("--screenshots", type=folder, metavar="FOLDER", help="gives 'screens'")
    public.add_argument(
        "--framed", action="store_true", help="gives 'framed', on photos of --lol and --fivek, or for val of --sice"
    )
    return parser.parse_args()


def main() -> None:
    flags = vars(parse_flags())
    try:
        enhancer = Enhancer(flags.pop("model"), full_precision=True)
        scores = score(enhancer, RunRequest(**flags))
    except CSDError as error:
        sys.exit(str(error))

    rounded = {}
    for name, figures in scores.items():
        rounded[name] = {key: round(figure, 3) for key, figure in figures.items()}
    print(json.dumps(rounded))


if __name__ == "__main__":
    main()
