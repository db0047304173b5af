"""Fits a `ConvolutionalNetwork` with PyTorch. Only this file knows how a layer works on tensors."""

from collections.abc import Callable, Mapping
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, linear, pad

from spinalseg.convolutions import Branch, ConvolutionalNetwork, Layer, RunBranch
from spinalseg.geometry.volume import Array, Volume
from spinalseg.progress import Progress

PEAK_RATE, WEIGHT_DECAY = 6e-3, 0.1
WARM_UP_STEPS = 30


def sample_quickly(volume: Volume, points: Array) -> Array:
    """`volume.sample(points, outside=nan)` in a quarter of the time. Training spends most of its time here."""
    shape = np.array(volume.grid.shape)
    to_unit = np.linalg.inv(volume.grid.shifted((shape - 1) / 2, shape / 2)).astype(np.float32)  # -1 to 1 is inside.
    unit = torch.from_numpy(points.reshape(-1, 3).astype(np.float32) @ to_unit[:3, :3].T + to_unit[:3, 3])
    voxels = torch.from_numpy(volume.voxels.T)[None, None]
    values = grid_sample(voxels, unit[None, None, None], padding_mode="border", align_corners=False).flatten().numpy()
    reach = abs(unit.numpy())
    values[np.maximum(np.maximum(reach[:, 0], reach[:, 1]), reach[:, 2]) > 1] = np.nan
    return values.reshape(points.shape[:-1])


class Learner:
    """The same network as tensors that can be trained."""

    def __init__(self, branches: Mapping[str, Branch], seed: int, dropout: float = 0.0) -> None:
        self.branches, self.dropout = branches, dropout
        self._random = torch.Generator().manual_seed(seed)
        self.weights: dict[str, Tensor] = {}
        self.biases: dict[str, Tensor] = {}
        for name, branch in branches.items():
            for index, (layer, shape) in enumerate(zip(branch.layers, branch.weight_shapes)):
                # Small residuals and outputs let a network without normalisation start steadily.
                gain = 0.3 if layer.is_residual or layer.is_output else 1.2
                weights = torch.randn(shape, generator=self._random) * gain / shape[0] ** 0.5
                self.weights[f"{name}.layer{index}"] = weights.requires_grad_()
                self.biases[f"{name}.layer{index}"] = torch.zeros(layer.channels, requires_grad=True)

    def run(self, branch: str, values: Tensor) -> Tensor:
        """As `ConvolutionalNetwork.run`. Dropout silences whole channels, once a strip is one feature wide."""
        for index, layer in enumerate(self.branches[branch].layers):
            key = f"{branch}.layer{index}"
            answer = _convolve(values, layer, self.weights[key], self.biases[key])
            answer = answer if layer.is_output else answer.relu()
            if self.dropout and not layer.is_output and answer.shape[-2] == 1:
                is_kept = torch.rand((len(answer), 1, 1, layer.channels), generator=self._random) > self.dropout
                answer = answer * (is_kept / (1 - self.dropout)).to(answer.dtype)
            values = values + answer if layer.is_residual else answer
        return values.float()

    def network(self) -> ConvolutionalNetwork:
        """The weights as they are now, ready to run with numpy."""
        matrices = {key: torch.vstack([each, self.biases[key]]).detach().numpy() for key, each in self.weights.items()}
        return ConvolutionalNetwork(self.branches, matrices)

    def fit(self, loss_of_next_batch: Callable[[RunBranch], Tensor], steps: int, progress: Progress) -> None:
        """Muon for the weights, which needs several times fewer steps than Adam, and Adam for the biases."""
        optimisers = (
            torch.optim.Muon(list(self.weights.values()), weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(self.biases.values()),
        )
        has_fast_halves = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        for step in range(steps):
            rate = PEAK_RATE * np.interp(step, (-1, min(WARM_UP_STEPS, 0.1 * steps), 0.3 * steps, steps), (0, 1, 1, 0))
            with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_halves):
                loss = loss_of_next_batch(self.run)
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_([*self.weights.values(), *self.biases.values()], 1.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = float(rate)
                optimiser.step()
                optimiser.zero_grad()
            progress.tick()


def _convolve(values: Tensor, layer: Layer, weights: Tensor, biases: Tensor) -> Tensor:
    """PyTorch's convolutions are slow for kernels that are a single row or column, so those are matrix products."""
    axes = len(layer.kernel)
    if layer.kernel == layer.steps == (1, values.shape[2]):
        return linear(values.flatten(2)[:, :, None], weights.T, biases)
    if prod(layer.kernel) == layer.kernel[0]:
        padded = pad(values, (0, 0) * axes + (layer.padding[0],) * 2)
        taps = [padded.narrow(1, tap * layer.dilation, values.shape[1]) for tap in range(layer.kernel[0])]
        return linear(torch.cat(taps, -1), weights.T, biases)
    kernel = weights.reshape(*layer.kernel, -1, layer.channels).permute(axes + 1, axes, *range(axes))
    convolve = torch.conv2d if axes == 2 else torch.conv3d
    return convolve(values.movedim(-1, 1), kernel, biases, layer.steps, layer.padding, layer.dilation).movedim(1, -1)
