"""All that a plug-in method or network needs. Importing this imports torch."""

from terratutor.methods.method import Method, Roles
from terratutor.model.card import LOGITS
from terratutor.networks.encoders import timm_encoder
from terratutor.networks.network import DEEPEST, Body, Named, Network
from terratutor.training.batch import Batch
from terratutor.training.settings import Settings
from terratutor.training.stage import Stage

__all__ = [
    "DEEPEST",
    "LOGITS",
    "Batch",
    "Body",
    "Method",
    "Named",
    "Network",
    "Roles",
    "Settings",
    "Stage",
    "timm_encoder",
]
