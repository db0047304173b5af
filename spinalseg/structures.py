"""One record per structure. Code that serves several reads these, and never asks which one it has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

HEALTHY_CORD_MM2 = {
    "C1": (74.0, 7.3), "C2": (71.7, 6.9), "C3": (72.5, 7.1), "C4": (77.3, 7.5), "C5": (76.4, 7.7), "C6": (69.1, 7.8),
    "C7": (56.8, 7.2), "T1": (46.8, 5.5), "T4": (36.3, 4.6), "T6": (34.9, 3.9), "T9": (39.3, 4.7), "T11": (48.8, 8.6),
}  # fmt: skip
"""Mean and SD on T2, from the PAM50-normalized-metrics tables (MIT licence)."""

HEALTHY_SAC_MM2 = {
    "C1": (294.0, 52.0), "C2": (252.0, 41.0), "C3": (210.0, 29.0), "C4": (206.0, 28.0), "C5": (208.0, 29.0),
    "C6": (200.0, 30.0), "C7": (195.0, 32.0), "T1": (182.0, 32.0), "T4": (143.0, 26.0),
}  # fmt: skip
HEALTHY_SAC_AP_MM = {
    "C1": (16.1, 1.6), "C2": (14.5, 1.4), "C3": (13.1, 1.2), "C4": (12.8, 1.2), "C5": (12.8, 1.2), "C6": (12.6, 1.2),
    "C7": (12.8, 1.2), "T1": (12.9, 1.2), "T4": (12.6, 1.2),
}  # fmt: skip
"""From the same tables, which have none for the lumbar sac."""


@dataclass(frozen=True, eq=False)
class Structure:
    """Everything that differs between the structures, apart from their methods."""

    key: str  # In commands, records and scenes.
    name: str
    modality: str  # As DICOM spells it.
    segmenter: str  # The function of `spinalseg.api` that segments it.
    paper: str  # Whose method it builds on.
    tg263_name: str
    snomed_code: str
    snomed_meaning: str
    terminology_list: str
    colour: tuple[int, int, int]
    view_radius_mm: float  # Half the width of a picture of one section.
    normal_dips_percent: Mapping[str, tuple[float, float]]  # By figure: how deep healthy short and long dips get.
    window: tuple[float, float] | None = None  # Black and white, from the value inside. None follows the picture.
    healthy_mm2: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # Mean and SD of area, by vertebra.
    healthy_ap_mm: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # And of the front-to-back diameter.
    note: str = ""  # Goes with every result.

    @property
    def terminology(self) -> str:
        """Slicer's tag: list, category, type, modifier, and an empty region."""
        return (
            f"Segmentation category and type - {self.terminology_list}~SCT^123037004^Anatomical Structure"
            f"~SCT^{self.snomed_code}^{self.snomed_meaning}~^^~Anatomic codes - DICOM master list~^^~^^"
        )


CANAL = Structure(
    key="canal",
    name="Spinal canal",
    modality="CT",
    segmenter="segment_canal",
    paper="Wang et al. 2015",
    tg263_name="SpinalCanal",
    snomed_code="61853006",
    snomed_meaning="Spinal canal",
    terminology_list="DICOM master list",
    colour=(64, 190, 224),
    view_radius_mm=24,
    normal_dips_percent={"diameter_ap_mm": (12, 18), "area_mm2": (26, 20)},
    window=(-250, 800),
    note="This is the bony canal, which discs and ligaments can narrow further.",
)
CORD = Structure(
    key="cord",
    name="Spinal cord",
    modality="MR",
    segmenter="segment_cord",
    paper="Kawahara et al. 2013",
    tg263_name="SpinalCord",
    snomed_code="2748008",
    snomed_meaning="Spinal cord",
    terminology_list="3D Slicer General Anatomy list",
    colour=(244, 214, 49),
    view_radius_mm=14,
    normal_dips_percent={"diameter_ap_mm": (9.5, 19), "area_mm2": (11, 24)},
    healthy_mm2=HEALTHY_CORD_MM2,
)
SAC = Structure(
    key="sac",
    name="Dural sac",
    modality="MR",
    segmenter="segment_sac",
    paper="Wang et al. 2015",
    tg263_name="ThecalSac",
    snomed_code="280401006",
    snomed_meaning="Spinal cerebrospinal fluid pathway",  # The nearest that DICOM lists.
    terminology_list="DICOM master list",
    colour=(86, 214, 140),
    view_radius_mm=18,
    normal_dips_percent={"diameter_ap_mm": (11, 20), "area_mm2": (19, 26)},
    healthy_mm2=HEALTHY_SAC_MM2,
    healthy_ap_mm=HEALTHY_SAC_AP_MM,
)
STRUCTURES = {structure.key: structure for structure in (CANAL, CORD, SAC)}


def usual_structure(modality: str) -> Structure:
    """What a mask on a scan of this modality shows, if nothing else says."""
    return next((structure for structure in STRUCTURES.values() if structure.modality == modality), CORD)
