"""The spinal cord in MR (Kawahara et al. 2013, ISBI, pp. 848-851). See docs/cord.md.

Stacks of axial slices are indexed [k, i, j]: the slice from the top, then to the right, then to the front. A name that
ends in `_kij` holds positions in that order.
"""
