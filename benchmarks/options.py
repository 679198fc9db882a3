"""The options that the benchmarks with several sizes of each case share."""

from pathlib import Path


def parse_with_sizes(parser, size_classes):
    """Add `--sizes` and `--json` to a parser, and return the options that it parses."""
    parser.add_argument(
        "--sizes",
        type=lambda x: x.split(","),
        default=",".join(size_classes),
        help="by default, %(default)s",
    )
    parser.add_argument("--json", type=Path, help="where the figures go")
    options = parser.parse_args()
    if unknown := set(options.sizes) - set(size_classes):
        parser.error(f"there is no size {min(unknown)!r}; there are {', '.join(size_classes)}")
    return options
