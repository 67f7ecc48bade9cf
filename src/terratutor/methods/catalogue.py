"""The methods by name."""

from terratutor.errors import InputError, nearest
from terratutor.methods.distill import control, distill
from terratutor.methods.method import Method, Roles
from terratutor.methods.supervised import all_bands, supervised
from terratutor.training.settings import Supply

METHODS: dict[str, Method] = {
    "supervised": supervised,
    "all-bands": all_bands,
    "distill": distill,
    "control": control,
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"--method is '{name}'. {nearest(name, METHODS)}")
    return METHODS[name]


def best_method(roles: Roles, supply: Supply) -> str:
    """A teacher is worth its time if it has more bands, or much ground to label.

    Not on a few satellite polygons: there it learns accidents of their place, such as their elevation, and
    passes them on.
    """
    useful = roles.privileged or supply.sparse
    return "distill" if useful and not supply.few_spectra else "supervised"
