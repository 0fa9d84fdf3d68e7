"""The tour, played by the embedded client alone and recorded with every request and response."""

from collections.abc import Iterator

from mls_driver.clients.embedded import Embedded
from mls_driver.explore.tour import walks
from mls_driver.mls.numbering import Numbering
from mls_driver.run.case import Options, Run
from mls_driver.run.interpreter import execute
from mls_driver.transcript.recorded import RecordedRun

_LABEL = "builtin"
_SEED = 1  # the same on every export, so that a stored file changes only when the tour does


def recorded_tour(suite: int, numbering: Numbering) -> Iterator[RecordedRun]:
    """Each list of moves once. `stricter` is left out, as it ends in a refusal."""
    clients = {_LABEL: Embedded(_LABEL).adopting(numbering)}
    played = set()
    for number, walk in enumerate(walks()):
        if walk.moves in played or walk.topic == "stricter":
            continue
        played.add(walk.moves)
        script = walk.script()
        actors = dict.fromkeys(script.actors, _LABEL)
        planned = Run(number, script, suite, walk.handshake, actors)
        run, *steps, result = execute(planned, clients, Options(_SEED, rpc=True))
        yield RecordedRun(run, steps, result)
