"""Labels as sites have them: spreadsheets, COCO and masks."""

import json

import cv2
import numpy as np
import pytest
from pydicom.uid import generate_uid

from node.batch.evaluate.labels import LabelOptions, LabelsError
from node.batch.evaluate.labels.shapes import box_around
from node.batch.evaluate.selection import select_images
from pipeline.outlines import fill_outline
from tests.support.dicom_files import tiny_view, to_bytes

TABLE = """file,patient,birads,calcifications,spacing_mm,x,y,width,height
a.dcm,007,3,present,0.07,790.5,1470,70,60
a.dcm,007,4b,,,20,30,40.25,50
b é.dcm,Doe,1,none,,,,,
"""
SEMICOLONS = TABLE.replace(",", ";").replace(".", ",").replace(",dcm", ".dcm")
BOXES = [(790.5, 1470, 860.5, 1530), (20, 30, 60.25, 80)]
SHAPE = (300, 200)


def select(folder, content, name="labels.csv", unlabelled=None, split=None, **options):
    text = content if isinstance(content, str) else json.dumps(content)
    (folder / name).write_bytes(text.encode(options.get("encoding", "utf-8")))
    return select_images(folder / name, LabelOptions(**options), unlabelled=unlabelled, split=split)


def boxes(image):
    return [box_around(cluster) for cluster in image.clusters]


def save_mask(path, *rectangles, shape=SHAPE):
    pixels = np.zeros(shape, np.uint8)
    for left, top, right, bottom, *level in rectangles:
        pixels[top : bottom + 1, left : right + 1] = level or 255
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), pixels)


def save_views(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(to_bytes(tiny_view(SOPInstanceUID=generate_uid(entropy_srcs=[name]))))


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", ",\r").replace(",", ", "),
        TABLE.replace(",", "\t"),
        "sep=;\n" + SEMICOLONS + ";;;;;;;;\n",
        SEMICOLONS.replace("1470", "1.470,0").replace("0,07", "0,070 mm"),
        SEMICOLONS.replace("1470", "1\u202f470"),
        "Lesions of 2026\nFile:,export.csv\n\n" + TABLE,
        "File Name,Patient ID,BI-RADS,Calcifications ,Spacing (mm),X (px),bbox_y,W,H"
        + TABLE[TABLE.index("\n") :],
        TABLE.replace("4b", "BI-RADS 4B").replace(",1,none,,,,,", ",1.0,No,n/a,-,-,-,-"),
        TABLE + TABLE,
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text):
    ill, clear = select(tmp_path, text).images
    assert (ill.file, ill.patient, ill.birads, ill.spacing_mm, boxes(ill)) == (
        "a.dcm",
        "007",
        "4b",
        0.07,
        BOXES,
    )
    assert (clear.path, clear.is_clear, clear.is_benign) == (tmp_path / "b é.dcm", True, True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(tmp_path, encoding):
    assert select(tmp_path, TABLE, encoding=encoding).images[1].file == "b é.dcm"
    with pytest.raises(LabelsError, match=r"not UTF-8 text.*--encoding"):
        select_images(tmp_path / "labels.csv", LabelOptions())


@pytest.mark.parametrize(
    "text",
    [
        "file,left,top,right,bottom\na.dcm,20,30,60,70",
        "file,x1,y1,x2,y2\na.dcm,20,30,60,70",
        "file,height,width,xmin,ymin,xmax,ymax\na.dcm,3518,2800,20,30,60,70",
        "file,center_x,center_y,width,height\na.dcm,40,50,40,40",
        "file,x,y,radius\na.dcm,40,50,20",
        '{"file": "a.dcm", "boxes": [[20, 30, 60, 70]]}',
        '[\n{"file": "a.dcm", "boxes": [[20, 30, 60, 70]]}\n]',
    ],
)
def test_every_way_to_give_a_place(tmp_path, text):
    assert boxes(*select(tmp_path, text, "labels.txt").images) == [(20, 30, 60, 70)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SEMICOLONS.replace("1470", "1.470"), "line 2: y: '1.470' may mean 1470 or"),
        (TABLE.replace("1470", '"1,470"'), "line 2: y: '1,470' may mean"),
        (TABLE.replace("790.5", "790,5"), "line 2: it has more cells"),
        (TABLE.replace("790.5", "#REF!"), "line 2: x: '#REF!' is not a number"),
        (TABLE.replace("790.5", "55 mm"), "not a number of pixels"),
        (TABLE.replace("790.5", ""), "line 2: x is empty"),
        (TABLE.replace("790.5,1470,70,60", "0.4,0.5,0.1,0.1"), "not in shares of the image"),
        (TABLE.replace("a.dcm,007,4b", ",,4b"), "line 3: its file is empty"),
        (TABLE.replace("007,4b", "008,4b"), "line 3: patient is not as in line 2"),
        (TABLE.replace("present", "none"), "none, yet clusters"),
        (TABLE.replace("Doe", '"Doe'), "line 4 is not CSV"),
        (TABLE.replace("Doe", "1.23457E+11"), "rounded the patient's code"),
        (TABLE + "Total,,,,,810,1500,110,110", "line 5: it names no image"),
        (TABLE.replace(",x,", ",x (mm),"), "needs the columns x, y"),
        (TABLE.replace("calcifications", "calcification"), "is 'calcifications' meant"),
        (TABLE.replace("patient", "path"), "both give the file"),
        (TABLE.replace("file", "scan"), "no row of titles"),
        ("file,finding\na.dcm,cluster", "has no place"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(LabelsError, match=message) as raised:
        select(tmp_path, text)
    assert "Doe" not in str(raised.value)


def test_only_calcifications_are_clusters_and_an_unknown_finding_is_asked_about(tmp_path):
    text = """file,finding,x,y,radius
        a.dcm,Suspicious Calcification,50,50,9
        a.dcm,Mass,90,90,9
        b.dcm,Mass,50,50,9
        c.dcm,No Finding,,,
        """
    chosen = select(tmp_path, text, unlabelled="clear")
    assert [(len(image.clusters), image.is_clear) for image in chosen.images] == [(1, 0), (0, 0), (0, 1)]
    assert "not scored: Mass (2)" in chosen.notes[0]
    for name in (
        "Mikrokalk",
        "benign calcification",
        "mass no calcification",
        "uncalcified mass",
        "mass w/o calcifications",
    ):
        more = f"{text}d.dcm,{name},50,50,9"
        with pytest.raises(LabelsError, match=f"line 6: is '{name}' a cluster"):
            select(tmp_path, more)
        images = select(tmp_path, more, categories=(name.upper(),)).images
        assert [len(image.clusters) for image in images] == [0, 0, 0, 1]


def coco(*annotations):
    return {
        "images": [{"id": 7, "file_name": "a.dcm", "height": 300, "width": 200, "patient": "p"}],
        "categories": [{"id": 1, "name": "microcalcifications"}, {"id": 2, "name": "Pectoral muscle"}],
        "annotations": [{"image_id": 7, "category_id": 1, **each} for each in annotations],
    }


def run_lengths(mask):
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=0)).tolist()
    return {"size": mask.shape, "counts": np.diff([0, *edges, mask.size]).tolist()}


def test_each_coco_annotation_is_one_finding(tmp_path):
    # Two rectangles, as pycocotools packs them.
    packed = "hZm0e0g8000000000bG@P8`0PH@P8`0PH@P8`0>0000000000000000000000000000000000000000000dUd0"
    document = coco(
        {"bbox": [10, 20, 30, 40], "segmentation": []},
        {"bbox": [0, 0, 9, 9], "segmentation": [[50, 50, 60, 50, 55, 60], [70, 70, 80, 70, 75, 90]]},
        {"segmentation": {"size": SHAPE, "counts": packed}, "iscrowd": 1},
        {"segmentation": [[0, 0, 90, 0, 0, 150]], "category_id": 2},
    )
    (image,) = select(tmp_path, json.dumps(document, indent=2), "labels.json").images
    assert boxes(image) == [(9.5, 19.5, 39.5, 59.5), (49.5, 49.5, 79.5, 89.5), (100, 40, 130, 74)]
    assert (image.patient, box_around(image.pectoral)) == ("p", (-0.5, -0.5, 89.5, 149.5))
    save_views(tmp_path, "a.dcm")
    with pytest.raises(LabelsError, match="drawn on 200 columns and 300 rows, and the image has 113 and 131"):
        image.load()


@pytest.mark.parametrize("seed", range(8))
def test_a_shape_is_the_same_as_run_lengths_and_as_a_mask_file(tmp_path, seed):
    x, y, *axes = np.random.default_rng(seed).integers((0, 0, 20, 20), (200, 300, 90, 90)).tolist()
    mask = cv2.ellipse(np.zeros(SHAPE, np.uint8), (x, y), axes, 40 * seed, 0, 360, 1, -1)
    cv2.imwrite(str(tmp_path / "m.png"), mask)
    (runs,) = select(tmp_path, coco({"segmentation": run_lengths(mask.astype(int))}), "labels.json").images
    (painted,) = select(tmp_path, "file,mask\na.dcm,m.png").images
    assert runs.clusters == painted.clusters
    assert (fill_outline(*runs.clusters, SHAPE) != mask).sum() < 0.03 * mask.sum()


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"image_id": 8}, "no image has its image_id"),
        ({"category_id": 8}, "no category has its category_id"),
        ({}, "has no place"),
        ({"segmentation": [[1, 2, 3, 4]]}, "three points or more"),
        ({"segmentation": {"size": SHAPE, "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": SHAPE, "counts": "o" * 10**6}}, "damaged"),
        ({"segmentation": {"size": [60000, 60000], "counts": [1]}}, "more than"),
        ({"segmentation": {"size": [3, 2], "counts": [1, 5]}}, "size is not as in"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, annotation, message):
    with pytest.raises(LabelsError, match=rf"annotations\[0\]: .*{message}"):
        select(tmp_path, coco(annotation), "labels.json")


def test_a_masks_regions_are_grouped_as_specks_are(tmp_path):
    specks = [(10, 10, 12, 12), (30, 10, 32, 12), (20, 30, 22, 32), (150, 250, 152, 252)]
    save_mask(tmp_path / "specks.png", *specks)
    save_mask(tmp_path / "numbered.png", (10, 10, 40, 40, 1), (41, 10, 70, 40, 2))
    save_mask(tmp_path / "soft.jpg", (50, 60, 120, 130))
    save_mask(tmp_path / "breast.png", (0, 0, 150, 299))
    line = {"file": "a.dcm", "masks": ["specks.png", "numbered.png", "soft.jpg"], "breast": "breast.png"}
    (image,) = select(tmp_path, line, "labels.jsonl", spacing_mm=0.1).images
    assert boxes(image) == [(10, 10, 32, 32), (10, 10, 40, 40), (41, 10, 70, 40), (50, 60, 120, 130)]
    assert (image.specks, box_around(image.breast)) == ((specks[-1],), (0, 0, 150, 299))
    save_views(tmp_path, "a.dcm")  # its own 0.2 mm win, and put regions farther apart
    save_mask(tmp_path / "two.png", (10, 10, 30, 30), (70, 10, 90, 30))
    assert len(select(tmp_path, "file,mask\na.dcm,two.png", spacing_mm=0.1).images[0].clusters) == 2


def test_a_picture_that_is_no_mask_is_refused(tmp_path):
    save_mask(tmp_path / "inverted.png", (0, 0, 199, 299), (50, 50, 80, 80, 0))
    cv2.imwrite(str(tmp_path / "photo.png"), np.random.default_rng(0).normal(90, 30, SHAPE).astype(np.uint8))
    for name, message in (("inverted", "covers most of the image"), ("photo", "full of greys")):
        with pytest.raises(LabelsError, match=message):
            select(tmp_path, f"file,mask\na.dcm,{name}.png")


@pytest.mark.parametrize("masks", ["images", "masks"])
def test_a_folder_of_masks(tmp_path, masks):
    save_views(tmp_path / "images", "a.dcm", "b.dcm", "c.dcm")
    save_mask(tmp_path / masks / "a_mask.png", (10, 10, 30, 30))
    save_mask(tmp_path / masks / "A-mask-2.png", (60, 60, 90, 90))
    save_mask(tmp_path / masks / ("b.png" if masks == "masks" else "b_mask.png"))
    options = LabelOptions(images=tmp_path / "images" if masks == "masks" else None)
    images = select_images(tmp_path / masks, options).images
    assert [(each.file, len(each.clusters), each.is_clear) for each in images] == [
        *[("a.dcm", 2, False), ("b.dcm", 0, False), ("c.dcm", 0, False)]
    ]
    save_mask(tmp_path / masks / "d_mask.png", (10, 10, 30, 30))
    with pytest.raises(LabelsError, match=r"d_mask\.png: no images"):
        select_images(tmp_path / masks, options)


def test_an_image_without_a_row_is_neither_lost_nor_taken_as_clear_unasked(tmp_path):
    save_views(tmp_path, "a.dcm", "b.dcm", "p/IM1")
    (tmp_path / "a.png").touch()  # the copy that was drawn on
    (tmp_path / "sr.dcm").write_bytes(
        to_bytes(tiny_view(SOPClassUID="1.2.840.10008.5.1.4.1.1.88.50", Modality="SR"))
    )
    text = "file,x,y,radius\na.dcm,50,50,9"
    chosen = select(tmp_path, text)
    assert len(chosen.images) == 1 and "do not list them: 1 (b.dcm)" in chosen.notes[0]
    images = select(tmp_path, text, images=tmp_path).images
    assert [(each.file, each.is_scored) for each in images] == [("a.dcm", 1), ("b.dcm", 0), ("p/IM1", 0)]
    (tmp_path / "p/copy").write_bytes((tmp_path / "a.dcm").read_bytes())
    chosen = select(tmp_path, "file,patient,x,y,radius\na.dcm,7,50,50,9", images=tmp_path)
    assert [each.patient for each in chosen.images] == ["7"] * 3 and "UID: 1 (p/copy)" in chosen.notes[0]
    for taken_as, flags in (("clear", (True, False)), ("benign", (False, True))):
        images = select(tmp_path, text, images=tmp_path, unlabelled=taken_as).images
        assert [(each.is_clear, each.is_benign) for each in images] == [(False, False), flags, flags]
    with pytest.raises(LabelsError, match="cannot be taken as clear"):
        select(tmp_path, f"{text}\nIM1,50,50,9", images=tmp_path, unlabelled="clear")
    notes = select(tmp_path, "file,birads,split\na.dcm,1,test\nb.dcm,1,", split="test").notes
    assert notes == ["Images that are left out, as they are in no split: 1 (b.dcm)."]
