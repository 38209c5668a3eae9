"""The `remove` and `restore` commands."""

from counterhouse.api import arguments
from counterhouse.cli import options
from counterhouse.cli.output import say
from counterhouse.cli.verify import warn_of_incidents


def remove(run: options.RunName, warehouse: options.Warehouse = None, config: options.Config = None) -> None:
    """Take a run out of the warehouse. Its dump is left alone, and later nights pass over it. `restore` undoes this.

    \b
    Examples:
      counterhouse remove 3fa9
      counterhouse remove dumps/2026-12-01/grace-04/
    """
    from counterhouse.api import removal
    from counterhouse.flows.job import Job

    settings = arguments.settings_of(config, warehouse)
    removed = removal.remove(Job(settings), run)
    warn_of_incidents(settings.warehouse)
    say(f"Removed run {removed['run_id']} ({removed['source']}).")
    say(f"To undo this: counterhouse restore {removed['run_id']}")


def restore(run: options.RunName, warehouse: options.Warehouse = None, config: options.Config = None) -> None:
    """Bring back a removed run under its id, and compute its metrics again. The view removals lists such runs.

    \b
    Examples:
      counterhouse restore 3fa9
      counterhouse restore dumps/2026-12-01/grace-04/
    """
    from counterhouse.api import removal
    from counterhouse.flows.job import Job

    restored = removal.restore(Job(arguments.settings_of(config, warehouse)), run)
    say(f"Restored run {restored['run_id']} ({restored['source']}).")
