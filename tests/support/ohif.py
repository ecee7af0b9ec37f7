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


_VIEWPORT = "window.cornerstone?.getEnabledElements()[0]?.viewport"
_WHERE_THE_IMAGE_IS = f"""() => {{
    const viewport = {_VIEWPORT};
    if (viewport?.viewportStatus !== "rendered" || !viewport.getImageData()) return null;
    const {{dimensions, imageData}} = viewport.getImageData();
    const corners = [[-0.5, -0.5, 0], [dimensions[0] - 0.5, dimensions[1] - 0.5, 0]];
    const {{x, y}} = viewport.element.getBoundingClientRect();
    const [near, far] = corners.map(corner => viewport.worldToCanvas(imageData.indexToWorld(corner)));
    const box = {{x: x + near[0], y: y + near[1], width: far[0] - near[0], height: far[1] - near[1]}};
    return box.height > 100 ? box : null;
}}"""
_IMAGE_ID = f"() => {_VIEWPORT}?.getCurrentImageId() ?? ''"
_HAS_HEADERS = "count => window.services?.displaySetService.activeDisplaySets.length >= count"


class Viewer:
    """Follows the steps of docs/viewers.md. It reads OHIF's state to see when and where to look, and sets none."""

    def __init__(self, context, files, late=()):
        """`files` are the study's datasets. The headers of those in `late` reach the viewer after all others."""
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        held, series = [], {each.SeriesInstanceUID for each in late}
        for series_uid in series:
            self.page.route(f"**/series/{series_uid}/metadata", lambda route: held.append(route))
        self.page.goto(f"/viewer?StudyInstanceUIDs={files[0].StudyInstanceUID}")
        self.page.wait_for_function(_HAS_HEADERS, arg=len(files) - len(late))
        assert len(held) == len(series)
        for route in held:
            route.continue_()
        self._series = self.page.locator("[data-cy=series-description-label]")
        self._thumbnails = self.page.locator("[data-cy=study-browser-thumbnail]")
        self._thumbnails.locator("img").nth(sum(each.Modality == "MG" for each in files) - 1).wait_for()
        self._wait_for_the_image()

    def load(self, description):
        self._series.filter(has_text=re.compile(f"^{re.escape(description)}$")).dblclick()
        yes = self.page.get_by_role("button", name="Yes", exact=True)
        yes.wait_for()
        self._wait_for_the_image()
        yes.click()
        self.page.locator("[data-cy^=ModalityLoadBadge]").wait_for(state="detached")
        self._wait_for_the_image()

    def show(self, number, sop_instance_uid):
        self._thumbnails.nth(number).dblclick()
        self.page.wait_for_function(f"uid => ({_IMAGE_ID})().includes(uid)", arg=sop_instance_uid)
        self._wait_for_the_image()

    def measurements(self):
        """The text of the measurements panel, which it opens."""
        self.page.locator("[data-cy=trackedMeasurements-btn]").click()
        rows = self.page.locator("[data-cy=data-row]")
        rows.first.wait_for()
        return rows.all_text_contents()

    def outline_count(self):
        return self.page.locator(".svg-layer > :is(path, polyline)").count()

    def words_on_image(self):
        return " ".join(self.page.locator(".svg-layer text").all_text_contents())

    def picture(self):
        """The screen where the image is, in RGB."""
        png = self.page.screenshot(clip=self._wait_for_the_image())
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].astype(np.int16)

    def _wait_for_the_image(self):
        return self.page.wait_for_function(_WHERE_THE_IMAGE_IS).json_value()
