"""DICOM: scans in, and structure sets and segmentations out."""
