"""Pictures that a sender might label as mammograms, as 12-bit pixels."""

import cv2
import numpy as np
import pydicom
from pydicom.data import get_testdata_file


def twelve_bits(pixels):
    return cv2.normalize(np.float32(pixels), None, 0, 4095, cv2.NORM_MINMAX, cv2.CV_16U)


def ct_slice(side=1024):
    """A real one, which comes with pydicom."""
    pixels = pydicom.dcmread(get_testdata_file("CT_small.dcm", download=False)).pixel_array
    return cv2.resize(twelve_bits(pixels), (side, side), interpolation=cv2.INTER_CUBIC)


def drawn_chest(seed=0, noise=0.02, texture=0.0, shape=(1400, 1200)):
    """A trunk with lungs, ribs, spine and heart. `texture` adds detail of every size, as tissue has."""
    random = np.random.default_rng(seed)
    y, x = np.meshgrid(*(np.linspace(-1, 1, count, dtype=np.float32) for count in shape), indexing="ij")
    width, height = random.uniform(0.75, 1.1), random.uniform(0.9, 1.8)
    trunk = (x / width) ** 2 + (y / height) ** 2 < 1
    lungs = ((np.abs(x) - 0.42 * width) / (0.3 * width)) ** 2 + (y / 0.62) ** 2 < 1
    heart = ((x - 0.12) / 0.27) ** 2 + ((y - 0.3) / 0.25) ** 2 < 1
    ribs = np.sin(random.uniform(22, 34) * (y - 0.4 * x**2)) > 0.5
    chest = 0.55 - random.uniform(0.2, 0.45) * (lungs & ~heart) + 0.1 * ribs * lungs + 0.25 * (abs(x) < 0.07)
    chest = cv2.GaussianBlur(np.float32(chest * trunk), (0, 0), random.uniform(1, 12))
    for size in (2, 4, 8, 16, 32, 64):
        clouds = random.standard_normal((shape[0] // size, shape[1] // size), np.float32)
        chest *= 1 + texture * size**0.3 * cv2.resize(clouds, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return twelve_bits((chest + noise * random.standard_normal(shape, np.float32)).clip(0))
