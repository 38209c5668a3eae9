"""Folders that several tests start from. Each is prepared once, and every test gets a fresh copy of it."""

import shutil
from functools import wraps

from project_paths import FLEET

ONE_RUN = "1.000000000,50,,cs,1000000000,100.00,,\n"


def prepared(prepare):
    """Decorates a function of `lab`. Later calls put back the files that the first one left, and return its result.

    Call it before writing any file. It moves `lab` to the folder of the first call, because a warehouse knows its
    dumps and catalogs by their absolute paths. To a night, the dumps then look as if they had been touched.
    """
    saved = []

    @wraps(prepare)
    def restore(lab):
        if not saved:
            result = prepare(lab)
            copy = lab.folder.with_name(f"{lab.folder.name}-{prepare.__name__}")
            saved.extend((lab.folder, shutil.copytree(lab.folder, copy, symlinks=True), result))
        lab.folder, copy, result = saved
        for path in lab.folder.iterdir():
            (shutil.rmtree if path.is_dir() else type(path).unlink)(path)
        shutil.copytree(copy, lab.folder, symlinks=True, dirs_exist_ok=True)
        lab.monkeypatch.chdir(lab.folder)
        return result

    return restore


@prepared
def one_run(lab):
    """A warehouse that holds ONE_RUN, from dumps/perf.out."""
    lab.ingest(ONE_RUN)


@prepared
def example_fleet(lab):
    """A warehouse of the example fleet, made by a single worker. Returns the night's output."""
    return lab.cli("run", FLEET, "--no-prefect", "--workers", 1, "--fail-on", "error", status=1).out
