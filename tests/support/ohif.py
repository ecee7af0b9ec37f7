"""The OHIF viewer in headless Chromium, in front of a real Orthanc. It can reach loopback only."""

import json
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.support.needs import need_dicomweb_plugin, need_program
from tests.support.orthanc import run_orthanc

OHIF = Path(__file__).parents[2] / ".cache" / "ohif"
SETTINGS = {
    "routerBasename": "/",
    "extensions": [],
    "modes": [],
    "showStudyList": False,
    "maxNumberOfWebWorkers": 1,
    "showCPUFallbackMessage": False,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": {
                "name": "orthanc",
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
                "bulkDataURI": {"enabled": True},
            },
        }
    ],
}
CHROMIUM_OPTIONS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]


class _Handler(SimpleHTTPRequestHandler):
    """Serves the viewer with our settings, and Orthanc's DICOMweb under the same origin."""

    def __init__(self, orthanc, *arguments):
        self.orthanc = orthanc
        super().__init__(*arguments, directory=str(OHIF))

    def do_GET(self):
        if self.path.startswith("/dicom-web/"):
            headers = {name: self.headers[name] for name in ("Accept", "Host") if name in self.headers}
            answer = self.orthanc.http.get(self.path, headers=headers)
            self._send(answer.status_code, answer.headers.get("Content-Type", ""), answer.content)
        elif self.path == "/app-config.js":
            self._send(200, "text/javascript", f"window.config = {json.dumps(SETTINGS)};".encode())
        elif self.path.startswith("/viewer"):
            self._send(200, "text/html", (OHIF / "index.html").read_bytes())
        else:
            super().do_GET()

    def _send(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def run_ohif(folder):
    """Yields Orthanc, and a function that opens a study and returns its `Viewer`."""
    chromium = need_program("chromium")
    if not (OHIF / "index.html").exists():
        pytest.skip("OHIF is not installed: run .ci/install-ohif")
    with (
        run_orthanc(folder, Plugins=[need_dicomweb_plugin()], DicomServerEnabled=False) as orthanc,
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, orthanc)) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OPTIONS)
        context = browser.new_context(
            base_url=f"http://127.0.0.1:{server.server_port}", viewport={"width": 1100, "height": 800}
        )
        context.set_default_timeout(120_000)
        context.add_init_script("localStorage.setItem('shownTours', '[\"basicViewerTour\"]')")
        try:
            yield orthanc, partial(Viewer, context)
        finally:
            browser.close()
            server.shutdown()


_MIDDLE = {"x": 400, "y": 200, "width": 550, "height": 500}
_WHERE_THE_IMAGE_IS = """() => {
    const viewport = cornerstone.getEnabledElements()[0].viewport;
    const {dimensions, imageData} = viewport.getImageData();
    const row = y => viewport.worldToCanvas(imageData.indexToWorld([0, y, 0]))[1];
    // Under load OHIF sometimes shows the image as a dot. A reader resets the view.
    if (row(dimensions[1]) - row(0) < 100) {
        viewport.resetCamera();
        viewport.render();
    }
    const corners = [[-0.5, -0.5, 0], [dimensions[0] - 0.5, dimensions[1] - 0.5, 0]];
    const {x, y} = viewport.element.getBoundingClientRect();
    const [near, far] = corners.map(corner => viewport.worldToCanvas(imageData.indexToWorld(corner)));
    return {x: x + near[0], y: y + near[1], width: far[0] - near[0], height: far[1] - near[1]};
}"""
_IS_SHOWN = """uid => {
    const viewport = window.cornerstone?.getEnabledElements()[0]?.viewport;
    return viewport?.viewportStatus === "rendered" && viewport.getCurrentImageId()?.includes(uid);
}"""
_SEG_IS_TIED_TO = """([description, uid]) => {
    const sets = services.displaySetService;
    const seg = sets.activeDisplaySets.find(each => each.SeriesDescription === description);
    return sets.getDisplaySetByUID(seg.referencedDisplaySetInstanceUID).instances[0].SOPInstanceUID === uid;
}"""


class Viewer:
    """Does what a reader does: double-clicks a series, and answers Yes to loading it."""

    def __init__(self, context, study_uid, series_count):
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.goto(f"/viewer?StudyInstanceUIDs={study_uid}")
        self._series = self.page.locator("[data-cy=series-description-label]")
        self._series.nth(series_count - 1).wait_for()
        self.page.wait_for_function(_IS_SHOWN, arg="")

    def open(self, description):
        self._series.filter(has_text=re.compile(f"^{re.escape(description)}$")).dblclick()

    def load(self, description):
        self.open(description)
        self.page.get_by_role("button", name="Yes", exact=True).click()
        self.page.locator("[data-cy^=ModalityLoadBadge]").wait_for(state="detached")

    def fail_to_load(self, description):
        with self.page.expect_console_message(lambda message: "not present in stack" in message.text):
            self.open(description)
        self.page.wait_for_timeout(2000)  # time to draw something, if it were going to

    def show(self, number, sop_instance_uid):
        self.page.locator("[data-cy=study-browser-thumbnail]").nth(number).dblclick()
        self.page.wait_for_function(_IS_SHOWN, arg=sop_instance_uid)

    def ties_seg_to(self, description, sop_instance_uid):
        return self.page.evaluate(_SEG_IS_TIED_TO, [description, sop_instance_uid])

    def outline_count(self):
        return self.page.locator(".svg-layer > :is(path, polyline)").count()

    def words_on_image(self):
        return " ".join(self.page.locator(".svg-layer text").all_text_contents())

    def picture(self):
        """The screen where the image is, in RGB; or the middle of the pane, while it has no image."""
        is_shown = self.page.evaluate(_IS_SHOWN, "")
        png = self.page.screenshot(clip=self.page.evaluate(_WHERE_THE_IMAGE_IS) if is_shown else _MIDDLE)
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(np.int16)
