"""Keeps a share of a CSV file's rows. The default is the UCI handwritten digits (E. Alpaydin and C. Kaynak)."""

import argparse
import gzip
import os
import random
from importlib.util import find_spec
from pathlib import Path


def digits_file() -> Path:
    package = find_spec("sklearn")  # found and not imported, which takes seconds
    if package is None or package.origin is None:
        raise SystemExit("The image lacks scikit-learn, which has the default data. Give `source`.")
    return Path(package.origin).parent / "datasets/data/digits.csv.gz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path)
    parser.add_argument("--share", type=float, required=True)
    parser.add_argument("--seed", type=int, required=True)
    settings = parser.parse_args()

    source, chance, kept = settings.source or digits_file(), random.Random(settings.seed), 0
    opened = gzip.open if source.suffix == ".gz" else open
    with opened(source, "rb") as rows, Path(os.environ["TRAINYARD_OUTPUT"], "sample.csv").open("wb") as sample:
        for row in rows:
            if chance.random() < settings.share:
                sample.write(row)
                kept += 1
    if not kept:
        raise SystemExit(f"No row of {source} was kept. Raise `share`.")
    print(f"trainyard-result rows={kept}")


if __name__ == "__main__":
    main()
