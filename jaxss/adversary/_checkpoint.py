"""Checkpoints: NumPy archives, in the format that docs/adversary.md describes."""

import json
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxss.adversary._paper import Paper
from jaxss.adversary._trainer import State, Trainer
from jaxss.online import Game
from jaxss.online._game import ROUNDING

FORMAT = "jaxss.adversary"
VERSION = 1
_PROBES = 512


class CheckpointError(ValueError):
    """The file is damaged, or belongs to another run. It has been left as it is."""


class Checkpoint:
    """The file of one run. States and histories have the seeds as their first axis."""

    def __init__(self, path: Path, trainer: Trainer, seeds: list[int], epochs: int) -> None:
        game, method = trainer.game, trainer.method
        self.path, self.trainer, self.seeds, self.epochs = path.resolve(), trainer, seeds, epochs
        self.settings = {
            "policy": game.policy.name,
            "length": game.length,
            "sizes": list(game.sizes),
            "capacity": game.capacity,
            "error": game.error,
            "method": type(method).__name__,
            **{name: float(value) for name, value in vars(method).items()},
            "seeds": seeds,
            # Only the paper's protocol has a schedule. Other runs can be extended.
            "epochs": epochs if isinstance(method, Paper) else None,
        }
        shape = _PROBES, game.length + 1
        self.probes = np.random.default_rng(0).integers(game.lowest, game.highest + 1, shape, "i4")

    def save(self, states: State, history: NDArray[np.float32]) -> None:
        """At any moment, the path holds either the previous checkpoint or this one."""
        header = {"format": FORMAT, "version": VERSION, "settings": self.settings}
        # A change to a rare branch of the policy is likeliest to show on the worst instances.
        worst = np.column_stack([states.worst.prediction, states.worst.items])
        probes = np.concatenate([self.probes, worst])
        arrays: dict[str, Any] = {
            "header": json.dumps(header),
            "history": history,
            "probe/moves": probes,
            "probe/margins": _margins(self.trainer.game, probes),
            **_named(states),
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", f".{self.path.name}.", self.path.parent) as at:
            with Path(at, "new").open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
                file.flush()
                os.fsync(file.fileno())
            os.replace(file.name, self.path)

    def load(self) -> tuple[State, NDArray[np.float32]]:
        with self.path.open("rb") as file:
            try:
                arrays = dict(np.load(file, allow_pickle=False))
                header = json.loads(arrays["header"].item())
                kind, version = header["format"], header["version"]
            except Exception as error:  # zipfile and NumPy have a dozen kinds for damage
                raise self._refusal("is damaged, or is no checkpoint") from error
        if (kind, version) != (FORMAT, VERSION):
            raise self._refusal(f"is {kind} version {version}, not {FORMAT} version {VERSION}")
        for name, value in self.settings.items():
            if (stored := header.get("settings", {}).get(name)) != value:
                raise self._refusal(f"was written with {name}={stored!r}, not {value!r}")

        like = jax.eval_shape(jax.vmap(self.trainer.init), np.array(self.seeds, np.uint32))
        leaves = [self._array(arrays, *entry) for entry in _named(like).items()]
        states = jax.tree.unflatten(jax.tree.structure(like), leaves)
        if states.epoch[0] > self.epochs:
            raise self._refusal(f"is at epoch {states.epoch[0]}, beyond epochs={self.epochs}")
        probes = np.empty((_PROBES + len(self.seeds), self.trainer.game.length + 1), np.int32)
        records = jax.ShapeDtypeStruct((len(self.seeds), int(states.epoch[0]), 2), np.float32)
        margins = _margins(self.trainer.game, self._array(arrays, "probe/moves", probes))
        if not np.allclose(margins, self._array(arrays, "probe/margins", margins), 0, ROUNDING):
            raise self._refusal("was written for a policy or a bound that gave other scores")
        return states, self._array(arrays, "history", records)

    def _array(self, arrays: dict[str, Any], name: str, like: Any) -> Any:
        array = arrays.get(name, np.array(None))
        if (array.shape, array.dtype) != (like.shape, like.dtype):
            raise self._refusal(f"is damaged: {name} is not {like.dtype}{list(like.shape)}")
        return array

    def _refusal(self, reason: str) -> CheckpointError:
        return CheckpointError(f"{self.path} {reason}. To start afresh, name another file.")


@partial(jax.jit, static_argnums=0)
def _margins(game: Game, moves: Array) -> Array:
    return game.score(moves[:, 0], moves[:, 1:].T).margin


def _named(states: State) -> dict[str, Any]:
    name = partial(jax.tree_util.keystr, simple=True, separator="/")
    return {name(path): leaf for path, leaf in jax.tree.leaves_with_path(states)}
