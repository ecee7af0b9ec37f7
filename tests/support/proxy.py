"""nginx on loopback, ending TLS in front of a console."""

import socket
import ssl
import subprocess
from contextlib import contextmanager

from node.cli.demo.ports import free_port
from tests.support.certificates import Authority
from tests.support.needs import need_program, wait_for

_SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_max_body_size 0;
    {temporary_folders}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {certificate};
        ssl_certificate_key {key};
        location / {{
            proxy_pass http://127.0.0.1:{console_port};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
            proxy_set_header X-Forwarded-Proto https;
        }}
    }}
}}
"""


@contextmanager
def tls_proxy(folder, console_port):
    """Gives the address that users type, and a TLS context that trusts it."""
    port, tls = free_port(), Authority(folder).issue("proxy")
    folders = " ".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = _SETTINGS.format(port=port, console_port=console_port, temporary_folders=folders, **tls)
    (folder / "nginx.conf").write_text(settings)

    def listens():
        assert nginx.poll() is None, "nginx did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([need_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            wait_for(listens)
            yield f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=tls["ca"])
        finally:
            nginx.terminate()
