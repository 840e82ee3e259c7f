"""Which prediction belongs to which reference."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from seldcli.errors import InputError, SeldError
from seldcli.metrics.sides import IN_MEMORY, Entry, Side
from seldcli.spec.common import STREAM
from seldcli.spec.scoring import MISSING_POLICIES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pairing:
    references: list[Entry]  # those to score
    systems: list[list[Entry | None]]  # each system's prediction for each of them
    incomplete: list[Entry]  # the references that lack a prediction from some system


def pair(references: Side, systems: Sequence[Side], missing: str) -> Pairing:
    """`missing` says what becomes of a file without a partner."""
    if missing not in MISSING_POLICIES:
        raise SeldError(f"missing must be one of {', '.join(MISSING_POLICIES)}, not {missing!r}")
    if references.is_single:
        return Pairing(references.entries, [[_prediction_for(references, system)] for system in systems], [])
    partners = [_by_reference(references, system, missing) for system in systems]
    for system, found in zip(systems, partners, strict=True):
        if lacking := [each for each in references.entries if each not in found]:
            problem = f"no prediction for {lacking[0].place}"
            if len(lacking) > 1:
                problem += f", nor for {len(lacking) - 1} more of {len(references.entries)}"
            if missing == "error":
                raise InputError(system.path, problem, advice="--missing empty or skip scores the rest")
            outcome = "left out" if missing == "skip" else "scored as silent"
            log.warning("%s: %s; %s", system.path, problem, outcome)
    complete = set(references.entries).intersection(*partners)
    scored = [each for each in references.entries if each in complete or missing != "skip"]
    if not scored:
        raise SeldError("no reference has a prediction from every system")
    incomplete = [each for each in references.entries if each not in complete]
    return Pairing(scored, [[found.get(each) for each in scored] for found in partners], incomplete)


def _prediction_for(reference: Side, system: Side) -> Entry:
    if not system.folder and len(system.entries) == 1:
        return system.entries[0]
    found = system.namesake(reference.entries[0], reference)
    if found is None:
        raise InputError(reference.path, f"no prediction in {system.path}")
    return found


def _by_reference(references: Side, system: Side, missing: str) -> dict[Entry, Entry]:
    if system.is_single and not references.folder and len(references.entries) == 1:
        return {references.entries[0]: system.entries[0]}
    if system.is_single and system.path in (STREAM, IN_MEMORY):
        raise SeldError(f"a prediction without a name needs one reference file, not {references.path}")
    found: dict[Entry, Entry] = {}
    strays = []
    for prediction in system.entries:
        reference = references.namesake(prediction, system)
        if reference is None:
            strays.append(prediction)
        elif (other := found.setdefault(reference, prediction)) is not prediction:
            raise InputError(reference.place, f"its prediction could be {other.place} or {prediction.place}")
    if strays:
        problem = f"no reference in {references.path}"
        if len(strays) > 1:
            problem += f", nor for {len(strays) - 1} more of {len(system.entries)}"
        if missing != "skip":
            raise InputError(strays[0].place, problem, advice="--missing skip scores the files of both sides")
        log.warning("%s: %s; left out", strays[0].place, problem)
    return found
