"""The spinal cord in MR (Kawahara et al. 2013, ISBI, pp. 848-851). See docs/cord.md.

Stacks of axial slices are indexed [slice, right, anterior], upper slice first.
"""
