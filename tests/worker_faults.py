"""Faults for worker processes: a reader plug-in that fails as a file asks it to, and stages that fail."""

import os
import signal

from counterhouse.flows import derivation, tasks

SOURCE = """
import os, signal, sys, time
from counterhouse.ingest.readers.base import Reader
from counterhouse.ingest.readers.long_text import head_of

def read(text, companions):
    head = head_of(text)
    if head.startswith(b"HUNGRY"):
        bytearray(3 << 30)
    if head.startswith(b"DEADLY"):
        os.kill(os.getpid(), signal.SIGKILL)
    if head.startswith(b"BUGGY"):
        return {}["column"]
    if head.startswith(b"QUITTER"):
        print("goodbye")
        sys.exit(3)
    if head.startswith(b"DENIED"):
        open("/nowhere/at/all")
    if head.startswith(b"STUCK"):
        sum(range(1 << 62))  # in C, where no handler of Python's can interrupt it
    if head.startswith(b"PARRICIDE") and not os.path.exists("killed"):
        open("killed", "w").close()
        import multiprocessing
        os.kill(multiprocessing.parent_process().pid, signal.SIGKILL)
        time.sleep(60)

READER = Reader("hostile", read)
"""
DUMP = "1.0,{},,cs,1000000000,100.00,,\n"


def install_hostile_reader(lab):
    """Returns the folder to put on the path."""
    lab.write("site/hostile.py", SOURCE)
    lab.write("site/hostile-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: hostile\nVersion: 1.0\n")
    lab.write("site/hostile-1.0.dist-info/entry_points.txt", "[counterhouse.readers]\nhostile = hostile:READER\n")
    return lab.folder / "site"


def good_dumps_around(lab, **bad):
    for name, text in {"a": DUMP.format(1), **bad, "z": DUMP.format(2)}.items():
        lab.write(f"dumps/{name}", text)


def rejects(lab):
    return {row["source"].rpartition("/")[2]: row["reason"] for row in lab.query("FROM rejects")}


def failing_to_derive_sevens(work):
    derive_stored = derivation.derive_stored

    def failing(*arguments):
        for name, rows in derive_stored(*arguments):
            yield name, 1 / 0 if name == "draft_metrics" and 7 in rows["value"].to_pylist() else rows

    derivation.derive_stored = failing
    return work()


def dying_in_detection(work):
    tasks.revise_changes = lambda _: os.kill(os.getpid(), signal.SIGKILL)
    return work()
