"""Reads a scan or a mask from any 3-D file that ITK knows."""

import gzip
import os
from concurrent.futures import ThreadPoolExecutor
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from spinalseg.errors import Refusal
from spinalseg.geometry.affines import is_sheared
from spinalseg.geometry.itk import affine_of, voxels_of
from spinalseg.geometry.volume import Array, Grid, Volume, require_scalar_volume
from spinalseg.io.files import PathLike, data_files, split_name
from spinalseg.io.itk_files import GZIP, SELF_CONTAINED, damaged, opened
from spinalseg.io.lps import FLIP

MAX_COMPRESSION = 1100  # Deflate cannot pack tighter, so a smaller file cannot hold what its header claims.
GIPL_HEADER_BYTES = 256


def read_image(path: PathLike) -> Volume:
    """The voxels and geometry of one file."""
    path = Path(path)
    with opened(path) as reader, ThreadPoolExecutor(1) as second_core:
        affine = _checked_affine(reader, path)
        checksum = second_core.submit(_verify_gzip, path)
        voxels = voxels_of(reader.Execute())
        checksum.result()
        return Volume(voxels, affine)


def _verify_gzip(path: Path) -> None:
    """ITK stops short of a NIfTI file's checksum, and would return damaged voxels as they come."""
    with path.open("rb") as file:
        if file.read(2) == GZIP:
            file.seek(0)
            stream = gzip.GzipFile(fileobj=file)
            while stream.read(1 << 22):
                pass


def _checked_affine(reader: sitk.ImageFileReader, path: Path) -> Array:
    """Everything that the header alone can refuse, before any memory is spent on voxels."""
    components, shape = reader.GetNumberOfComponents(), reader.GetSize()
    pixel = sitk.GetPixelIDValueAsString(reader.GetPixelID())
    if components > 1 and "complex" not in pixel:
        kind = (
            "a colour image"
            if components in (3, 4) and "8-bit" in pixel
            else "a time series, a colour image or a layered segmentation"
        )
        raise Refusal(f"{path} is {kind}, with {components} values in each voxel. Give a single grey 3-D volume.")
    require_scalar_volume(shape, "complex" in pixel)
    affine = FLIP @ affine_of(reader)
    Grid(shape[:3], affine).require_within_limits()
    suffix = split_name(path)[1]
    if suffix in SELF_CONTAINED and prod(shape) > MAX_COMPRESSION * path.stat().st_size:
        raise damaged(path)
    is_nifti = reader.HasMetaDataKey("sform_code")
    if not (nifti_is_whole(reader, path) if is_nifti else suffix not in (".vtk", ".gipl") or _holds_all(reader, path)):
        raise damaged(path)
    if not _has_orientation(reader, suffix):
        raise Refusal(
            f"{path} has no orientation in its header, so head and feet, and front and back, cannot be told apart. "
            "Convert it again from the DICOM files, or set its qform, sform or space."
        )
    return _nifti_affine(reader, affine) if is_nifti else affine


def _has_orientation(reader: sitk.ImageFileReader, suffix: str) -> bool:
    if reader.HasMetaDataKey("sform_code"):
        return any(reader.GetMetaData(code) != "0" for code in ("qform_code", "sform_code"))
    return not suffix.endswith((".nrrd", ".nhdr")) or reader.HasMetaDataKey("NRRD_space")


def _holds_all(reader: sitk.ImageFileReader, path: Path) -> bool:
    """For VTK and GIPL files, where ITK returns whatever was in memory for what is missing."""
    header_bytes, bytes_each = GIPL_HEADER_BYTES, sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
    if path.suffix.lower() == ".vtk":
        with path.open("rb") as file:
            header, table, rest = file.read(2048).partition(b"LOOKUP_TABLE")
        header_bytes = len(header + table) + rest.find(b"\n") + 1 if table else 0
        bytes_each = bytes_each if b"BINARY" in header else 2
    return path.stat().st_size >= header_bytes + prod(reader.GetSize()) * bytes_each


def nifti_is_whole(reader: sitk.ImageFileReader, path: Path) -> bool:
    """ITK fills what a NIfTI file lacks with zeros, and says nothing."""
    if path.suffix.lower() == ".hdr":
        path = next((file for file in data_files(path) if ".img" in file.suffixes and file.exists()), path)
    needed = (
        int(float(reader.GetMetaData("vox_offset"))) + prod(reader.GetSize()) * int(reader.GetMetaData("bitpix")) // 8
    )
    with path.open("rb") as file:
        if file.read(2) != GZIP:
            return path.stat().st_size >= needed
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == needed % 2**32:  # A gzip stream ends with its length.
            return True
    with gzip.open(path) as stream:
        return stream.seek(needed) == needed


def _nifti_affine(reader: sitk.ImageFileReader, itk_affine: Array) -> Array:
    """ITK's choice, which is what Slicer shows, unless it has had to square the sform, as it does a gantry tilt."""
    if reader.GetMetaData("sform_code") == "0":
        return itk_affine
    sform = np.array([*(reader.GetMetaData(f"srow_{axis}").split() for axis in "xyz"), (0, 0, 0, 1)], float)
    if not np.linalg.det(sform):
        return itk_affine
    was_corrected = reader.HasMetaDataKey("ITK_sform_corrected") and reader.GetMetaData("ITK_sform_corrected") == "YES"
    return sform if was_corrected or is_sheared(sform) else itk_affine
