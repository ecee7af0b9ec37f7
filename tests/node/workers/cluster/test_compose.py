import subprocess
from pathlib import Path

from node.settings.file import load_settings
from node.workers.cluster import check_cluster
from tests.support.needs import need_program

CONFIG = Path(__file__).parents[4] / "config"


def test_the_compose_settings_load_with_the_certificates_that_the_script_makes(tmp_path):
    openssl, folder = need_program("openssl"), tmp_path / "tls"

    def make():
        subprocess.run(["sh", CONFIG / "cluster-certificates.sh", folder], check=True)
        return {file.name: (file.stat().st_mode & 0o777, file.read_bytes()) for file in folder.iterdir()}

    made = make()
    assert make() == made
    assert {name: mode for name, (mode, _) in made.items()} == dict.fromkeys(
        ["cluster.pem", "cluster.key", "cluster-ca.pem"], 0o600
    )
    (file := tmp_path / "settings.toml").write_text(
        (CONFIG / "compose.toml").read_text().replace("/srv/", "")
    )
    tls = check_cluster(load_settings(file)).tls
    for purpose in ("sslclient", "sslserver"):
        subprocess.run(
            [openssl, "verify", "-purpose", purpose, "-CAfile", tls.ca, tls.certificate], check=True
        )
