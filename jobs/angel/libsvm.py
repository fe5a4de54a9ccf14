"""Checks rows in libsvm's format, and puts them into the output as `training` and `held-out`. Runs on Python 3.7."""

import argparse
import math
import os
import random
import sys
from pathlib import Path
from typing import Iterator, Tuple

_MADE_UP_ROWS = 20_000


def made_up(fields: int, features: int) -> Iterator[Tuple[str, str]]:
    """Each field has one of its own features. The label depends on those, and on the first two together."""
    chance, width = random.Random(0), features // fields
    weights = [chance.gauss(0, 0.7) for _ in range(features)]
    for number in range(1, _MADE_UP_ROWS + 1):
        chosen = [field * width + chance.randrange(width) for field in range(fields)]
        score = sum(weights[index] for index in chosen) + math.copysign(0.5, weights[chosen[0]] * weights[chosen[-1]])
        label = int(chance.random() < 1 / (1 + math.exp(-score)))
        yield f"row {number}", " ".join([str(label), *(f"{index}:1" for index in chosen)])


def lines_in(source: Path) -> Iterator[Tuple[str, str]]:
    files = [source] if source.is_file() else sorted(each for each in source.rglob("[!._]*") if each.is_file())
    if not files:
        sys.exit(f"There is no file at {source}.")
    for file in files:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            yield from ((f"{file}:{number}", line) for number, line in enumerate(stream, 1))


def checked(line: str, fields: int, features: int) -> str:
    """As Angel reads it: it takes no tabs, no comments and no double spaces."""
    label, *pairs = line.split()
    if label not in ("0", "1", "-1", "+1", "0.0", "1.0", "-1.0"):
        raise ValueError(f"the label {label[:40]!r} is not 1, 0 or -1")
    seen = set()
    for pair in pairs:
        index, _, value = pair.partition(":")
        try:
            is_sound = pair.isascii() and "_" not in pair and index.isdigit() and math.isfinite(float(value))
        except ValueError:
            is_sound = False
        if not is_sound:
            raise ValueError(f"{pair[:40]!r} is not INDEX:NUMBER")
        if int(index) >= features:
            raise ValueError(f"the index {index} is beyond the {features} `features`, which end at {features - 1}")
        seen.add(int(index))
    if len(seen) != len(pairs) or len(pairs) != fields:
        raise ValueError(f"it has {len(seen)} different features in {len(pairs)} pairs, and `fields` is {fields}")
    return " ".join([label, *pairs])


def main() -> None:
    parser = argparse.ArgumentParser()
    for name, kind in (("source", Path), ("fields", int), ("features", int), ("held-out", float)):
        parser.add_argument(f"--{name}", type=kind)
    given, folder, chance = parser.parse_args(), Path(os.environ["TRAINYARD_OUTPUT"]), random.Random(1)
    counts = {"training": 0, "held_out": 0}
    with (folder / "training").open("w") as training, (folder / "held-out").open("w") as held_out:
        for place, line in lines_in(given.source) if given.source else made_up(given.fields, given.features):
            content = line.partition("#")[0].strip()
            if not content:
                continue
            is_held_out = chance.random() < given.held_out
            try:
                print(checked(content, given.fields, given.features), file=held_out if is_held_out else training)
            except ValueError as error:
                sys.exit(f"{place}: {error}.")
            counts["held_out" if is_held_out else "training"] += 1
    if not all(counts.values()):
        sys.exit(f"{sum(counts.values())} rows are too few to hold some out.")
    print("trainyard-result", *(f"{name}={count}" for name, count in counts.items()))


if __name__ == "__main__":
    main()
