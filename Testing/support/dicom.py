"""Writes a volume as a scanner would."""

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)

PATIENT = "Phantom^Secret"


def write_series(volume, folder, number=1, modality="CT", slope=1.0, intercept=-1024.0, suffix=".dcm", **tags):
    """Returns the files in slice order. Their names are shuffled, as a scanner's are."""
    folder.mkdir(parents=True, exist_ok=True)
    lps, spacing = np.diag([-1, -1, 1, 1]) @ volume.ijk_to_ras, volume.grid.spacing_mm
    shared = {name: generate_uid() for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    files = []
    for k, name in enumerate(np.random.default_rng(number).permutation(volume.grid.shape[2])):
        image = Dataset()
        image.update(shared | {
            "SOPClassUID": CTImageStorage if modality == "CT" else MRImageStorage, "SOPInstanceUID": generate_uid(),
            "Modality": modality, "SeriesNumber": number, "PatientName": PATIENT, "PatientID": "SECRET1",
            "ImagePositionPatient": [f"{mm:.4f}" for mm in (lps @ (0, 0, k, 1))[:3]],
            "ImageOrientationPatient": [f"{c:.7f}" for c in (lps[:3, :2] / spacing[:2]).T.ravel()],
            "PixelSpacing": [f"{spacing[1]:.6f}", f"{spacing[0]:.6f}"], "SliceThickness": f"{spacing[2]:.3f}",
            "Rows": volume.grid.shape[1], "Columns": volume.grid.shape[0], "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2", "BitsAllocated": 16, "BitsStored": 16, "HighBit": 15,
            "PixelRepresentation": 1, "RescaleSlope": slope, "RescaleIntercept": intercept,
            "PixelData": np.rint((volume.voxels[..., k].T - intercept) / slope).astype("<i2").tobytes(),
        } | tags)  # fmt: skip
        files.append(save(image, folder / f"{number}-{name}{suffix}"))
    return files


def save(dataset, path, syntax=ExplicitVRLittleEndian):
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    if pydicom.__version__.startswith("2."):
        dataset.is_little_endian, dataset.is_implicit_VR = True, syntax == ImplicitVRLittleEndian
        dataset.save_as(path, write_like_original=False)
    else:
        dataset.save_as(path, enforce_file_format=True)
    return path


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return [dataset]


def multi_frame(slices, sop_class=EnhancedMRImageStorage, decimals=4):
    """One dataset that holds these slices as frames, each with its own position, rescaling and echo."""
    first, whole = slices[0], Dataset()
    own = (
        "ImagePositionPatient",
        "ImageOrientationPatient",
        "PixelSpacing",
        "RescaleSlope",
        "RescaleIntercept",
        "EchoTime",
    )
    whole.update({element.keyword: element.value for element in first if element.keyword not in own})
    whole.SOPClassUID, whole.NumberOfFrames = sop_class, len(slices)
    whole.PixelData = b"".join(each.PixelData for each in slices)
    whole.SharedFunctionalGroupsSequence = item(PixelMeasuresSequence=item(PixelSpacing=first.PixelSpacing))
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=item(
                ImagePositionPatient=[round(float(mm), decimals) for mm in each.ImagePositionPatient]
            ),
            PlaneOrientationSequence=item(ImageOrientationPatient=each.ImageOrientationPatient),
            PixelValueTransformationSequence=item(
                RescaleSlope=each.RescaleSlope, RescaleIntercept=each.RescaleIntercept
            ),
            MREchoSequence=item(EffectiveEchoTime=float(each.get("EchoTime", 10))),
        )[0]
        for each in slices
    ]
    return whole
