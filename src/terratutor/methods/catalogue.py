"""The methods by name."""

from terratutor.errors import InputError, nearest
from terratutor.methods.distill import control, distill
from terratutor.methods.method import Method, Roles
from terratutor.methods.supervised import all_bands, supervised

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


def best_method(roles: Roles, unlabelled_share: float) -> str:
    """A teacher is worth its time if it has more bands, or much ground to label."""
    return "distill" if roles.privileged or unlabelled_share > 0.5 else "supervised"
