"""Labelled images, made of the phantom."""

from node.batch.evaluate.labels import LabelledImage
from node.cli.demo.phantom import generate_view


def clear_images(folder, patients):
    """One view without calcifications for each."""
    images = []
    for seed in range(patients):
        path = folder / f"{seed}.dcm"
        generate_view("R", "MLO", seed=seed).save_as(path, enforce_file_format=True)
        images.append(LabelledImage(file=path.name, path=path, patient=str(seed), calcifications="none"))
    return images
