"""Score a folder of any method's results, into results/<name>."""

import argparse

from csd_basicsr.cli.signals import stopping_cleanly
from csd_basicsr.experiments.metric_names import METRICS
from csd_basicsr.paths import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=user_path, metavar="RESULTS", help="the folder of the method's pictures")
    parser.add_argument("--reference", type=user_path, metavar="FOLDER", help="the well-lit photos, or their LMDB")
    parser.add_argument("--input", type=user_path, metavar="FOLDER", help="the dark photos, or their LMDB")
    parser.add_argument("--name", help="the method's row, and its folder in results/ (default: from RESULTS)")
    parser.add_argument("--set", metavar="NAME", help="the data set's name (default: from its folders)")
    parser.add_argument(
        "--metrics",
        nargs="+",
        choices=METRICS,
        metavar="METRIC",
        help=f"of {', '.join(METRICS)} (default: psnr and ssim, or niqe without references; loe too, with --input)",
    )
    parser.add_argument("--vgg-weights", type=user_path, metavar="FILE", help="a local VGG-16, for lpips and dists")


def run(flags: argparse.Namespace) -> None:
    from csd_basicsr.experiments.scoring import Scoring
    from csd_basicsr.runs.scores import score_table

    scoring = Scoring(flags.name, flags.set, flags.results, flags.reference, flags.input)
    with stopping_cleanly():
        summary, folder = scoring.run(flags.metrics, flags.vgg_weights)

    means = {metric: details["mean"] for metric, details in summary.metrics.items()}
    print(score_table({summary.data_set: means}), end="\n\n")
    for metric, details in summary.metrics.items():
        print(f"{metric}: {details['convention']}")
    print(f"Scored {len(summary.images)} images. The run is in {folder}")
