"""Land-cover and change maps from aerial and satellite imagery, learnt from imperfect supervision.

Each command is a function of the same name here. They load on first use, so that importing the package is
instant and mapping on a CPU never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from terratutor.errors import InputError

if TYPE_CHECKING:
    from terratutor.data.spec import OneScene
    from terratutor.geo.array import Array
    from terratutor.workflows.assess import assess
    from terratutor.workflows.bounds import bounds
    from terratutor.workflows.change import change
    from terratutor.workflows.check import check
    from terratutor.workflows.clean import clean
    from terratutor.workflows.demo import demo
    from terratutor.workflows.evaluate import evaluate
    from terratutor.workflows.export import export
    from terratutor.workflows.import_model import import_model
    from terratutor.workflows.info import info
    from terratutor.workflows.predict import predict
    from terratutor.workflows.predict_array import predict_array
    from terratutor.workflows.sample import sample
    from terratutor.workflows.study import study
    from terratutor.workflows.train import train

__version__ = "0.3.0"
__all__ = [
    "Array",
    "InputError",
    "OneScene",
    "assess",
    "bounds",
    "change",
    "check",
    "clean",
    "demo",
    "evaluate",
    "export",
    "import_model",
    "info",
    "predict",
    "predict_array",
    "sample",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'terratutor' has no attribute {name!r}")
    module = {"Array": "geo.array", "OneScene": "data.spec"}.get(name, f"workflows.{name}")
    return getattr(import_module(f"terratutor.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
