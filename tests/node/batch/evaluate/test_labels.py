import json

import cv2
import numpy as np
import pytest

from node.batch.evaluate.labels import Labels, LabelsError, read_entries, read_labels
from node.cli.demo.phantom import SMALL_SPACING_MM, generate_view

TRIANGLE = [[1, 1], [9, 1], [5, 9]]
FIRST = {
    "file": "a.png",
    "spacing_mm": 0.1,
    "patient": "Doe",
    "split": "test",
    "birads": "4a",
    "view": "MLO",
    "clusters": [TRIANGLE],
}


def labels(folder, *lines):
    path = folder / "labels.jsonl"
    path.write_text("\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines), "utf-8")
    return path


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = read_labels(labels(tmp_path, FIRST, {"file": "bé.dcm", "patient": "7", "birads": "2"}))
    first = FIRST | {"birads": "4A", "view": "mlo ", "pectoral": None, "specks": None, "reader": "x"}
    second = {"file": "bé.dcm", "patient": 7, "birads": 2, "side": ""}
    text = f"\ufeff{json.dumps(first)} \r\n\r\n\ufeff{json.dumps(second, ensure_ascii=False)}\r\n\r\n"
    assert read_labels(labels(tmp_path, text)) == clean
    assert [image.path for image in clean] == [tmp_path / "a.png", tmp_path / "bé.dcm"]
    assert [image.is_benign for image in clean] == [False, True]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"file": "b.dcm", "patient": "Doe",}', "not one whole JSON object"),
        ("[1]", "each line must be one JSON object"),
        pytest.param("[" * 200_000, "it is nested too deeply", id="deep"),
        ({"patient": "Doe"}, "file must give"),
        ({"file": "b.dcm", "cluster": [TRIANGLE]}, "is 'clusters' meant"),
        ({"file": "b.dcm", "Pectoral": TRIANGLE}, "is 'pectoral' meant"),
        ({"file": "b.dcm", "clusters": TRIANGLE}, r"clusters\[0\]"),
        ({"file": "b.dcm", "breast": TRIANGLE[:2]}, "breast: .* at least 3"),
        ('{"file": "b.dcm", "breast": [[NaN, 1], [2, 2], [3, 1]]}', r"breast\[0\]\[0\]: .* finite"),
        ({"file": "b.dcm", "spacing_mm": 0}, "spacing_mm: .* greater than 0"),
        ({"file": "b.dcm", "birads": "II"}, "birads: must be 0 to 6"),
        ({"file": "b.dcm", "calcifications": "no"}, "'none', 'present' or 'unknown'"),
        ({"file": "b.dcm", "calcifications": "none", "clusters": [TRIANGLE]}, "none, yet clusters"),
        ({"file": "b.dcm", "specks": [[50, 50, 3, 3]]}, "not a corner and a size"),
        ({"file": "b.dcm", "boxes": [[50, 50, 3, 3]]}, "not a corner and a size"),
        ({"file": "b.dcm", "masks": "absent.png"}, "the mask cannot be read"),
        ({"file": "b.dcm", "split": "Test."}, "elsewhere written 'test'"),
        ({"file": "b.png", "kind": "lesion"}, "spacing_mm: Field required"),
        ({"file": "b.PNG"}, "a picture needs spacing_mm"),
        (FIRST | {"file": "./a.png"}, "the same file as line 1"),
        (
            {"file": "b.dcm", "patient": "Doe", "split": "train"},
            "the same patient as line 1, in another split",
        ),
    ],
)
def test_a_bad_line_is_named_without_its_patient(tmp_path, line, message):
    with pytest.raises(LabelsError, match=f"line 3: .*{message}") as raised:
        read_labels(labels(tmp_path, FIRST, "", line))
    assert "Doe" not in str(raised.value)


def test_names_that_look_the_same_are_the_same(tmp_path):
    typed, pasted = "Salle \u00e9 2", "Salle\u00a0e\u0301 \u202f2\u200b"
    (tmp_path / pasted).mkdir()
    (tmp_path / pasted / "a.dcm").touch()
    lines = [
        {"file": f"{typed}\\A.dcm", "set": typed, "patient": typed, "split": typed},
        {"file": "b.dcm", "set": pasted, "patient": pasted, "split": pasted},
    ]
    first, second = read_labels(labels(tmp_path, *lines), pasted)
    assert first.patient_key == second.patient_key == (typed, typed)
    assert first.path == tmp_path / pasted / "a.dcm"
    with pytest.raises(LabelsError, match="the same file as line 1"):
        read_labels(labels(tmp_path, lines[0], {"file": f"{pasted}/a"}))


def test_a_file_that_gives_no_image_says_why(tmp_path):
    with pytest.raises(LabelsError, match="No such file"):
        read_labels(tmp_path / "absent")
    with pytest.raises(LabelsError, match="lists no image"):
        read_labels(labels(tmp_path, ""))
    with pytest.raises(LabelsError, match=r"split 'tset'; it has \['test'\]"):
        read_labels(labels(tmp_path, FIRST), "tset")
    (tmp_path / "wide").write_text(json.dumps(FIRST), "utf-16")
    with pytest.raises(LabelsError, match="not UTF-8"):
        read_labels(tmp_path / "wide")


def test_a_picture_and_a_dicom_file_load_alike(tmp_path):
    view = generate_view(side="L", view="MLO")
    view.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    cv2.imwrite(str(tmp_path / "a.png"), view.pixel_array)
    path = labels(tmp_path, {"file": "a.dcm"}, FIRST | {"spacing_mm": SMALL_SPACING_MM})
    dicom, picture = (image.load() for image in read_labels(path))
    assert np.array_equal(dicom.pixels, picture.pixels)
    assert (dicom.spacing_mm, dicom.view) == (picture.spacing_mm, picture.view)


def test_a_label_from_a_larger_image_is_refused(tmp_path):
    generate_view(side="L", view="CC").save_as(tmp_path / "a.dcm", enforce_file_format=True)
    (image,) = read_labels(labels(tmp_path, {"file": "a.dcm", "clusters": [np.add(TRIANGLE, 5000).tolist()]}))
    with pytest.raises(LabelsError, match="outside"):
        image.load()


def test_crops_are_read_for_training_and_are_no_images_to_score(tmp_path):
    cv2.imwrite(str(tmp_path / "c.png"), np.full((100, 80), 9, np.uint8))
    crops = [
        {"file": "c.png", "kind": "lesion", "spacing_mm": [0.05, 0.1], "subtlety": 2},
        {"file": "d.png", "kind": "Control ", "spacing_mm": 0.1},
    ]
    path = labels(tmp_path, FIRST | {"kind": "screening"}, *crops)
    lesion, control = Labels.of(read_entries(path)).crops
    assert (lesion.load().shape, lesion.spacing_mm) == ((100, 80), (0.05, 0.1))
    assert (control.kind, control.spacing_mm) == ("control", (0.1, 0.1))
    assert [image.file for image in read_labels(path)] == ["a.png"]
    with pytest.raises(LabelsError, match="crops serve training alone"):
        read_labels(labels(tmp_path, *crops))


def test_a_crop_of_an_unlikely_size_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "c.png"), np.zeros((100, 80), np.uint8))
    (crop,) = read_entries(labels(tmp_path, {"file": "c.png", "kind": "benign", "spacing_mm": 50}))
    with pytest.raises(LabelsError, match=r"4000\.0 by 5000\.0; check spacing_mm"):
        crop.load()
