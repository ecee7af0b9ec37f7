"""Trains the tile CNN of `cnn-wavelet`."""

from dataclasses import replace
from functools import partial

import numpy as np

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage, Labels
from pipeline.cnn_wavelet import analyze
from pipeline.cnn_wavelet.anatomy import segment
from pipeline.cnn_wavelet.tiles import tile_centers, tile_odds
from pipeline.field import make_field
from pipeline.names import MethodName
from training.cnn_wavelet.tiles import Tile, TileSet, collect_tiles
from training.crops import load_crop
from training.held_out import save_calibrated, set_aside
from training.run import TrainingRun

TILE_SPECIFICITY = 0.96


def train(labels: Labels, run: TrainingRun) -> None:
    from training.cnn_wavelet.net import fit_net  # the rest of the package works without PyTorch

    fitted, held_out = set_aside(labels.images, run)
    tiles = run.stage("tiles", partial(_tiles, replace(labels, images=fitted), run))
    model = Model(weights=fit_net(TileSet(tiles), run), parameters={})
    model = replace(model, parameters={"least_tile_odds": _least_tile_odds(model, held_out)})
    save_calibrated(MethodName.CNN_WAVELET, model, analyze, held_out, run)


def _least_tile_odds(net: Model, held_out: list[LabelledImage]) -> float:
    odds = []
    for mammogram in (image.load() for image in held_out if image.is_clear):
        field = make_field(mammogram, segment(mammogram, oblique=False))
        odds.append(tile_odds(field, tile_centers(field.breast), net))
    return float(np.quantile(np.concatenate(odds), TILE_SPECIFICITY))


def _tiles(labels: Labels, run: TrainingRun) -> list[Tile]:
    crops = [load_crop(label) for label in labels.crops]
    numbered = enumerate(run.track(labels.images, "Tiles"))
    return [
        tile for index, image in numbered for tile in collect_tiles(image, crops, run.rng("tiles", index))
    ]
