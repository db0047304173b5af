"""Volumes to and from SimpleITK images, with their coordinates left as they are."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from spinalseg.geometry.volume import Array, Volume


def affine_of(header: Any) -> Array:
    """The affine of an image or a reader. A fourth dimension is left out."""
    size = header.GetDimension()
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(header.GetDirection(), (size, size))[:3, :3] * header.GetSpacing()[:3]
    affine[:3, 3] = header.GetOrigin()[:3]
    return affine


class _Owner:
    """Lends an image's memory to numpy and keeps the image alive meanwhile, which saves a copy of the scan."""

    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__


def voxels_of(image: sitk.Image) -> Array:
    """The image's voxels as [i, j, k], without a copy."""
    return np.asarray(_Owner(image)).T


def to_itk(volume: Volume) -> sitk.Image:
    """A copy of the volume as a SimpleITK image."""
    image = sitk.GetImageFromArray(volume.voxels.T, isVector=False)
    image.SetSpacing(volume.grid.spacing_mm.tolist())
    image.SetDirection(volume.grid.directions.ravel().tolist())
    image.SetOrigin(volume.ijk_to_ras[:3, 3].tolist())
    return image
