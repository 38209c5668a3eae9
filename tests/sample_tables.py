"""The tables of expected values that come with the real samples."""

import csv


def table(path, delimiter="\t"):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter=delimiter))
