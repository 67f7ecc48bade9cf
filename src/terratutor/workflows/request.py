"""The options that `train`, `clean` and `study` share, checked before any data is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from terratutor.errors import InputError
from terratutor.machine import choose_device, cores
from terratutor.outputs import PathLike, fingerprint
from terratutor.training.budget import Clock
from terratutor.training.presets import resolve
from terratutor.training.settings import Settings
from terratutor.workspace import UNFINISHED, Workspace, guard

if TYPE_CHECKING:
    from terratutor.training.run import Run
    from terratutor.workflows.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Request:
    folder: Path
    preset: str
    overrides: Mapping[str, Any]
    minutes: float | None
    seed: int
    overwrite: bool
    device: str
    threads: int
    clock: Clock

    @classmethod
    def of(
        cls,
        output: PathLike,
        preset: str | None,
        settings: Mapping[str, Any] | None,
        minutes: float | None,
        seed: int | None,
        overwrite: bool,
        device: str,
        threads: int | None,
    ) -> "Request":
        clock, device = Clock(), choose_device(device)
        preset = preset or ("fast" if device == "cpu" else "accurate")
        if minutes is not None and not 0 < minutes < 1e6:
            raise InputError(f"--minutes is {minutes:g}. Give a number above 0.")
        if seed is not None and not 0 <= seed < 2**32:
            raise InputError(f"--seed is {seed}. Give a number from 0 to {2**32 - 1}.")
        return cls(
            folder=Path(output),
            preset=preset,
            overrides=dict(settings or {}),
            minutes=minutes,
            seed=(42 if preset == "thesis" else 0) if seed is None else seed,
            overwrite=overwrite,
            device=device,
            threads=cores(threads),
            clock=clock,
        )

    def settings(self, overrides: Mapping[str, Any] | None = None) -> Settings:
        """Before they are fitted to the data. `overrides` take the place of the request's own."""
        asked = resolve(self.preset, self.overrides if overrides is None else overrides)
        if self.minutes and (asked.steps or asked.epochs):
            raise InputError("Both --minutes and a number of steps or epochs are given. Keep one.")
        return asked

    def outputs(self, *names: str) -> list[Path]:
        """Files in the folder. Those in the way are refused now, since reading the data may take minutes."""
        paths = [self.folder / name for name in names]
        guard(paths, [], self.overwrite or (self.folder / UNFINISHED).exists())
        return paths

    def workspace(self, key: object, outputs: Iterable[Path], inputs: Iterable[PathLike]) -> Workspace:
        return Workspace(self.folder / UNFINISHED, fingerprint(key), outputs, inputs, self.overwrite)

    def run(self, recipe: "Recipe") -> "Run":
        from terratutor.training.run import Run

        return Run(
            cache=recipe.cache,
            survey=recipe.survey,
            settings=recipe.settings,
            seed=self.seed,
            device=self.device,
            threads=self.threads,
            folder=self.folder / UNFINISHED,
            clock=self.clock,
        )
