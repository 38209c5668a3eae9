"""A run's own specs. An option or run.yaml beats what the dump reports, which beats the platform's table."""

from collections.abc import Iterator
from math import isclose

from counterhouse.catalog.model import Platform
from counterhouse.catalog.units import Quantity, describe, parse_quantity
from counterhouse.transforms.intake.run_settings import Declared
from counterhouse.transforms.readers.base import Caveat, Facts

OwnSpecs = dict[str, tuple[Quantity, str]]  # each with its origin
AT_ODDS = 0.01


def own_specs(facts: Facts, declared: Declared, platform: Platform) -> OwnSpecs:
    layers = {
        "dump": {name: text for name, text in facts.specs.items() if parse_quantity(text).number},
        "run.yaml": declared.run_yaml.get("specs", {}),
        "--spec": declared.options.get("specs", {}),
    }
    given = {name: (parse_quantity(text), origin) for origin, layer in layers.items() for name, text in layer.items()}
    return {name: spec for name, spec in given.items() if name in platform.specs}


def spec_caveats(facts: Facts, own: OwnSpecs, platform: Platform) -> Iterator[Caveat]:
    table = platform.specs
    if misfits := [name for name, (quantity, _) in own.items() if quantity.unit.dimension != table[name].dimension]:
        units = ", ".join(f"{name} needs a unit like {describe(table[name].dimension)}" for name in misfits)
        yield Caveat(rule="bad_spec", message=f"this run's own specs are unusable: {units}", affects="nothing")
    if blank := [name for name in facts.specs if name in table and name not in own]:
        outcomes = (
            f"{name} as 0 or blank, so "
            + (
                f"the table's {table[name].quantity} is used"
                if table[name].quantity
                else "give it with --spec or --platform"
            )
            for name in blank
        )
        yield Caveat(rule="missing_spec", message=f"the dump reports {'; and '.join(outcomes)}", affects="nothing")
    if at_odds := [
        name for name, spec in own.items() if spec[1] == "dump" and _is_at_odds(spec[0], table[name].quantity, facts)
    ]:
        pairs = ", ".join(f"{name} is {own[name][0]} and not {table[name].quantity}" for name in at_odds)
        message = f"the dump is at odds with the table of {platform.name}, and its own figures are used: {pairs}"
        yield Caveat(rule="spec_mismatch", message=message, affects="nothing", specs=tuple(at_odds))


def _is_at_odds(reported: Quantity, listed: Quantity | None, facts: Facts) -> bool:
    if listed is None or isclose(reported.base, listed.base, rel_tol=AT_ODDS):
        return False
    return not (facts.partitioned and reported.base < listed.base)
