"""Each loss equals its formula, worked by hand."""

from math import exp, log

import pytest
import torch

from terratutor.data.statistics import Band
from terratutor.methods.distill import Distil, disagreement
from terratutor.networks.light import Pixel
from terratutor.networks.network import Network
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.settings import Settings, resolve

# Three pixels and three classes. The last pixel has no label, and no pixel is of the last class.
P = torch.tensor([[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.1, 0.1, 0.8]]).T.reshape(1, 3, 1, 3)
LABELS = torch.tensor([[[0, 1, 255]]], dtype=torch.uint8)
ENTROPY = -(log(0.7) + log(0.6)) / 2
DICE_SUM = (1 - 2 * 0.7 / (0.7 + 0.3 + 1)) + (1 - 2 * 0.6 / (0.2 + 0.6 + 1))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"loss": "cross-entropy"}, ENTROPY),
        (
            {"loss": "cross-entropy", "label_smoothing": 0.3},
            0.7 * ENTROPY - 0.1 * log(0.7 * 0.2 * 0.1 * 0.3 * 0.6 * 0.1) / 2,
        ),
        ({"loss": "focal"}, -(0.3**2 * log(0.7) + 0.4**2 * log(0.6)) / 2),
        ({"loss": "dice"}, DICE_SUM / 2),
        ({"loss": "dice", "dice_over": "all"}, DICE_SUM / 3),
        ({"loss": "dice+cross-entropy"}, DICE_SUM / 2 + ENTROPY),
    ],
)
def test_label_losses(settings, expected):
    assert float(label_loss(P.log(), LABELS, Settings(**settings))) == pytest.approx(expected, rel=1e-5)


def test_coarse_logits_have_the_loss_of_the_same_logits_repeated():
    generator, settings = torch.Generator().manual_seed(0), Settings(loss="dice,cross-entropy,focal")
    logits, labels = torch.randn(2, 5, 3, 3, generator=generator), torch.randint(6, (2, 12, 12), generator=generator)
    repeated = logits.repeat_interleave(4, 2).repeat_interleave(4, 3)
    torch.testing.assert_close(label_loss(logits, labels, settings), label_loss(repeated, labels, settings))


def test_a_batch_without_labels_has_no_loss_and_no_gradient():
    logits = P.log().requires_grad_()
    loss = label_loss(logits, torch.full_like(LABELS, 255), Settings(loss="dice,cross-entropy,focal"))
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("kl", 0.9 * log(0.9 / 0.6) + 0.1 * log(0.1 / 0.4)),
        ("mse", 0.3**2),
        ("cross-entropy", -0.9 * log(0.6) - 0.1 * log(0.4)),
    ],
)
def test_teacher_student_losses_count_only_where_the_teacher_has_its_bands(kind, expected):
    teacher, student = (torch.tensor(p).log().reshape(1, 2, 1, 2) for p in ([0.9, 0.5, 0.1, 0.5], [0.6, 0.1, 0.4, 0.9]))
    assert float(disagreement(kind, teacher, student, torch.tensor([[[True, False]]]))) == pytest.approx(
        expected, rel=1e-5
    )


def constant(logits, names):
    network = Network(Pixel(len(names), 2), [Band(name=name, mean=0, std=1, low=0, high=1) for name in names])
    network.body.head.weight.data.zero_()
    network.body.head.bias.data = torch.tensor(logits)
    return network


def test_the_thesis_distillation_loss():
    teacher, student = constant([7.0, 0.0], "ab"), constant([0.0, 2.0], "a")
    batch = Batch(("a", "b"), torch.rand(2, 2, 4, 4), torch.zeros(2, 4, 4, dtype=torch.uint8))
    loss = Distil(resolve("thesis", {}), teacher).train()(student, batch, 0)

    p, t = 1 / (1 + exp(2)), 1 / (1 + exp(-1))  # the student's first class; the teacher's at temperature 7
    dice = (1 - 2 * p / (p + 1)) / 2
    kl = t * log(t / (1 - t)) + (1 - t) * log((1 - t) / t)  # at temperature 2 the student gives 1 - t
    assert loss.item() == pytest.approx(0.6 * dice + 0.4 * 4.033 * kl, rel=1e-4)
    loss.backward()
    assert not teacher.training
    assert all(parameter.grad is None for parameter in teacher.parameters())
    assert student.body.head.bias.grad.abs().min() > 0
