"""Each loss equals its formula, worked by hand."""

from math import exp, log

import pytest
import torch
from scenes import unit

from terratutor.methods.distill import Distil, consensus, disagreement
from terratutor.methods.fusion import Satellite
from terratutor.methods.generation import MultiDecoder, OneStep, TwoSteps, band_loss
from terratutor.methods.method import Roles
from terratutor.methods.naive import Naive
from terratutor.methods.noise import Noise, mixed, noise_level
from terratutor.networks.catalogue import build_network, inherit
from terratutor.networks.fusion import late_fusion
from terratutor.networks.stand_ins import as_noise
from terratutor.training.batch import Batch
from terratutor.training.losses import label_loss
from terratutor.training.presets import resolve
from terratutor.training.settings import Settings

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
    network = build_network(Settings(network="pixel").architecture, {"image": unit(names)}, 2)
    network.body.head.weight.data.zero_()
    network.body.head.bias.data = torch.tensor(logits)
    return network


def test_the_thesis_distillation_loss():
    teacher, student = constant([7.0, 0.0], "ab"), constant([0.0, 2.0], "a")
    batch = Batch(unit("ab"), torch.rand(2, 2, 4, 4), torch.zeros(2, 4, 4, dtype=torch.uint8))
    loss = Distil(resolve("thesis", {}), {"teacher": teacher}).train()(student, batch)

    p, t = 1 / (1 + exp(2)), 1 / (1 + exp(-1))  # the student's first class; the teacher's at temperature 7
    dice = (1 - 2 * p / (p + 1)) / 2
    kl = t * log(t / (1 - t)) + (1 - t) * log((1 - t) / t)  # at temperature 2 the student gives 1 - t
    assert loss.item() == pytest.approx(0.6 * dice + 0.4 * 4.033 * kl, rel=1e-4)
    loss.backward()
    assert not teacher.training
    assert all(parameter.grad is None for parameter in teacher.parameters())
    assert student.body.head.bias.grad.abs().min() > 0


def test_several_teachers_teach_their_mean_probabilities_at_the_students_resolution():
    logits = [torch.tensor(p).log().reshape(1, 2, 1, 1) for p in ([0.9, 0.1], [0.5, 0.5])]
    assert consensus(logits, torch.zeros(1, 2, 4, 4)).softmax(dim=1)[0, :, 3, 3].tolist() == pytest.approx([0.7, 0.3])


MADE, TRUE = (torch.tensor(v).reshape(1, 1, 1, 3) for v in ([0.0, 1.0, 9.0], [1.0, 4.0, torch.nan]))
MOMENTS = (0.5 - 2.5) ** 2 + (0.5**0.5 - 4.5**0.5) ** 2


@pytest.mark.parametrize(
    ("kind", "pixels"),
    [
        ("mse", (1 + 9) / 2),
        ("l1", (1 + 3) / 2),
        ("kl", sum(t * log(t / m) for t, m in ((1 / (1 + exp(s * 3)), 1 / (1 + exp(s))) for s in (1, -1)))),
    ],
)
def test_the_loss_of_a_generated_band(kind, pixels):
    assert float(band_loss(kind, MADE, TRUE)) == pytest.approx((pixels + MOMENTS) / 3, rel=1e-5)
    assert band_loss(kind, MADE, TRUE * torch.nan) == 0


@pytest.mark.parametrize(("method", "labels"), [(MultiDecoder, 0.5), (OneStep, 0.5), (TwoSteps, 1.5)])
def test_how_the_generators_join_their_losses(method, labels):
    settings = Settings(loss="cross-entropy", network="pixel")
    (stage,) = method.stages(Roles(("a",), ("b",)), settings)
    network = build_network(stage.architecture, {"image": unit("a")}, 3)
    batch = Batch(unit("ab"), torch.cat([MADE, TRUE], dim=1), LABELS)
    outputs = {"logits": P.log(), "generator_logits": P.log(), "generated": MADE}
    expected = (5 + MOMENTS) / 3 / 2 + labels * ENTROPY
    assert float(method(settings, {}).loss(network, outputs, batch)) == pytest.approx(expected, rel=1e-5)

    network(batch.inputs_for(network))["logits"].sum().backward()
    if method is not MultiDecoder:
        assert any(p.grad is not None for p in network.body.generator.parameters()) == (method is OneStep)


def test_the_auxiliary_and_the_satellite_losses():
    settings, network = Settings(loss="cross-entropy"), constant([0.0, 0.0], "a")
    batch = Batch(unit("a"), MADE, LABELS, {"sheet_labels": LABELS})
    loss = Satellite(settings, {}).loss(
        network, dict.fromkeys(("logits", "auxiliary", "series_logits"), P.log()), batch
    )
    assert float(loss) == pytest.approx(2.4 * ENTROPY)


@pytest.mark.parametrize(("shares", "prior"), [(None, 0.4), (torch.tensor([0.8, 0.2]), 0.5 / (0.5 + 3))])
def test_late_fusion(shares, prior):
    image, metadata = torch.tensor([0.9, 0.1]).log().reshape(1, 2, 1, 1), torch.tensor([[0.4, 0.6]]).log()
    assert float(late_fusion(image, metadata, shares).exp()[0, 0]) == pytest.approx(0.7 * 0.9 + 0.3 * prior)


def test_noise_schedules():
    assert [noise_level("linear", at, 0) for at in (0, 0.05, 0.15, 0.55, 0.95)] == pytest.approx(
        [0, 0.05, 0.3, 0.75, 1]
    )
    assert [noise_level("sine", 0, epoch) for epoch in (0, 5, 10, 20)] == pytest.approx([1, 0.5, 0, 1])


def test_kinds_of_noise():
    torch.manual_seed(0)
    bands, normal = torch.full((8, 2, 64, 64), 2.0), torch.randn(8, 2, 64, 64)
    salted = as_noise(normal, "salt-and-pepper")
    assert salted.unique().tolist() == [-5, 5]
    torch.testing.assert_close(mixed(bands, normal, 0.25, "image-fade", "image"), 1.5 + normal / 4)
    for kind, noise in (("pixel-fade", normal), ("salt-and-pepper", salted)):
        result = mixed(bands, noise, 0.25, kind, "image")
        assert ((result == noise) | (result == 2)).all()
        assert (result == noise).float().mean(dim=(1, 2, 3)).tolist() == pytest.approx([0.25] * 8, abs=0.02)
        shares = (mixed(bands, noise, 0.25, kind, "batch") == noise).float().mean(dim=(1, 2, 3))
        assert sorted(shares.tolist()) == [0] * 6 + [1] * 2


def test_zero_out_prunes_only_the_privileged_weights_of_the_first_layer():
    torch.manual_seed(0)
    settings = Settings(encoder="resnet18")
    network = build_network(Noise.stages(Roles(("a",), ("b", "c")), settings)[0].architecture, {"image": unit("a")}, 2)
    Noise(settings, {}).inputs(network, Batch(unit("abc"), torch.rand(2, 3, 16, 16), LABELS, progress=0.15))
    first, *others = [weights for weights in network.parameters() if weights.ndim == 4]
    assert (first == 0).float().mean(dim=(0, 2, 3)).tolist() == pytest.approx([0, 0.3, 0.3], abs=0.03)
    assert all((weights == 0).float().mean() < 1e-4 for weights in others)


@pytest.mark.parametrize(("rescale", "gain"), [(True, 5 / 3), (False, 1)])
def test_naive_zeros_are_zeros_in_the_first_layer(rescale, gain):
    stages = Naive.stages(Roles(tuple("abc"), tuple("de")), Settings(network="pixel", naive={"rescale": rescale}))
    whole, naive = (build_network(s.architecture, {"image": unit(s.bands)}, 2).eval() for s in stages)
    inherit(naive, whole)
    whole.body.layers[0][0].weight.data *= torch.tensor([gain] * 3 + [0, 0]).view(1, 5, 1, 1)
    image = torch.rand(1, 5, 2, 2)
    torch.testing.assert_close(naive({"image": image[:, :3]})["logits"], whole({"image": image})["logits"])
