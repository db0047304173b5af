"""The bony spinal canal in CT (Wang et al. 2015, doi:10.1109/TMI.2015.2436693). See docs/canal.md."""
