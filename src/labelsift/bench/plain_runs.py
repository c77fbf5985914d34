"""Three baselines begin with the run that the cross-entropy cell is. It is trained only once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from labelsift.bench.cell import Cell
from labelsift.bench.folder import SweepFolder
from labelsift.engine.job import earlier_checkpoint
from labelsift.files import write_atomically
from labelsift.methods import METHODS
from labelsift.methods.baselines.loss_correction import FIRST_MODEL, WithTransitions

PLAIN = "cross-entropy"


@contextmanager
def sharing_plain_run(cell: Cell, folder: SweepFolder, checkpoint: Path) -> Iterator[None]:
    """Around the training of `cell`. A first model finds the last epoch's checkpoint in place."""
    settings = cell.spec.settings | {"method": PLAIN}
    plain = replace(cell, spec=cell.spec.model_copy(update={"settings": settings}))
    shared, own = folder.last_checkpoint(plain.key), None
    if cell.settings.method == PLAIN:
        own = checkpoint  # and is trained in any case, since its epochs are scored
    elif issubclass(METHODS[cell.settings.method], WithTransitions):
        own = earlier_checkpoint(FIRST_MODEL, checkpoint)
        if shared.exists():
            write_atomically(own, shared.read_bytes())
    yield
    if own:
        write_atomically(shared, own.read_bytes())
