"""Rebuilds the models from a folder of cases. The only importer of scikit-learn."""
