"""The numpy convolutions, against scipy and against the PyTorch that trains them."""

import numpy as np
import pytest
from scipy import ndimage

from spinalseg import models
from spinalseg.convolutions import Branch, ConvolutionalNetwork, Layer
from spinalseg.sac import classifier
from spinalseg.spine import reader
from spinalseg.spine.model import SpineModel
from spinalseg.spine.strips import Strips, rows_at, straighten


@pytest.mark.parametrize("seed", range(8))
def test_a_layer_equals_scipys_correlation(seed):
    rng = np.random.default_rng(seed)
    kernel = tuple(rng.choice([1, 3, 5], rng.integers(2, 4)).tolist())
    stride, dilation = tuple(int(rng.integers(1, 3)) if size > 1 else 1 for size in kernel), int(rng.integers(1, 4))
    weights, biases = rng.normal(size=(*kernel, 2, 3)), rng.normal(size=3)
    network = ConvolutionalNetwork.from_arrays(
        {"only.layer0": np.vstack([weights.reshape(-1, 3), biases])},
        {"only": Branch(2, (Layer(3, kernel, stride, dilation),))},
    )
    values = rng.normal(size=(*rng.integers(2, 12, len(kernel)), 2)).astype(np.float32)
    spread = np.zeros((*(dilation * (size - 1) + 1 for size in kernel), 2, 3))
    spread[(slice(None, None, dilation),) * len(kernel)] = weights
    for out in range(3):
        whole = sum(ndimage.correlate(values[..., each], spread[..., each, out], mode="constant") for each in range(2))
        expected = np.maximum(whole[tuple(slice(None, None, step) for step in stride)] + biases[out], 0)
        assert network.run("only", values[None])[0, ..., out] == pytest.approx(expected, abs=1e-4)


def as_tensors(torch, network):
    from spinalseg.training.fitting import Learner

    learner = Learner(network.branches, seed=0)
    for key, matrix in network.matrices.items():
        learner.weights[key], learner.biases[key] = torch.from_numpy(matrix[:-1]), torch.from_numpy(matrix[-1])
    return learner


@pytest.mark.tools
def test_numpy_gives_pytorchs_outputs_for_the_shipped_networks(torch, ct):
    model = models.shipped("spine").build(SpineModel.from_arrays)
    image = np.random.default_rng(0).normal(size=(2, 9, 24, 32, 1)).astype(np.float32)
    theirs = as_tensors(torch, model.locator).run("locator", torch.from_numpy(image))
    assert model.locator.run("locator", image) == pytest.approx(theirs.numpy(), abs=1e-3)
    rows = rows_at(ct.line.points_ras[::2], np.array([1.0, 0, 0]))
    strips = [strip[None] for strip in straighten(lambda ras: ct.scan.sample(ras, np.nan), rows, is_ct=True)]
    theirs = reader.score_rows(Strips(*map(torch.from_numpy, strips)), as_tensors(torch, model.reader).run)
    for ours, tensor in zip(reader.score_rows(Strips(*strips), model.reader.run), theirs):
        assert np.ptp(ours) > 0.1  # A constant answer would agree by accident.
        assert ours == pytest.approx(tensor.numpy(), abs=1e-3)


@pytest.mark.tools
def test_numpy_gives_pytorchs_outputs_for_the_sac(torch):
    network = models.shipped("sac").build(classifier.SacModel.from_arrays).network
    inputs = np.random.default_rng(0).normal(size=(2, 9, 40, 40, 2)).astype(np.float32)
    theirs = classifier.score(torch.from_numpy(inputs), as_tensors(torch, network).run)
    for ours, tensor in zip(classifier.score(inputs, network.run), theirs):
        assert np.ptp(ours) > 0.1
        assert ours == pytest.approx(tensor.numpy(), abs=1e-3)


@pytest.mark.tools
def test_training_samples_a_scan_as_the_product_does(torch, ct):
    from spinalseg.training.fitting import sample_quickly

    scan = ct.scan.with_voxels(np.asfortranarray(ct.scan.voxels, np.float32))
    points = np.random.default_rng(0).uniform(-70, 70, (2000, 3))
    assert sample_quickly(scan, points) == pytest.approx(scan.sample(points, np.nan), abs=0.1, nan_ok=True)
