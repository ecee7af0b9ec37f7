"""Trains the tile CNN of `cnn-wavelet`."""

from functools import partial

from models.loader import Model
from node.evaluate.labels import LabelledImage
from pipeline.cnn_wavelet import analyze
from pipeline.names import MethodName
from training.cnn_wavelet.tiles import Tile, TileSet, collect_tiles
from training.held_out import save_calibrated, set_aside
from training.run import TrainingRun


def train(images: list[LabelledImage], run: TrainingRun) -> None:
    from training.cnn_wavelet.net import fit_net  # the rest of the package works without PyTorch

    fitted, held_out = set_aside(images, run)
    tiles = run.stage("tiles", partial(_tiles, fitted, run))
    model = Model(weights=fit_net(TileSet(tiles), run), parameters={})
    save_calibrated(MethodName.CNN_WAVELET, model, analyze, held_out, run)


def _tiles(images: list[LabelledImage], run: TrainingRun) -> list[Tile]:
    numbered = enumerate(run.track(images, "Tiles"))
    return [tile for index, image in numbered for tile in collect_tiles(image, run.rng("tiles", index))]
