"""`mammonode check` and `mammonode health`"""

from typing import TYPE_CHECKING

import typer

from node.cli.shared import Config
from node.errors import NodeError
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.settings.model import Settings


def check(config: Config = None) -> None:
    """Validate the settings, echo every destination, and say which results each accepts."""
    from concurrent.futures import ThreadPoolExecutor

    from models.trial import try_model
    from node.flow.deliver.probe import probe
    from node.service.preflight import check_ports, check_storage, preflight
    from node.settings.file import load_settings
    from pipeline.methods import load_method
    from pipeline.names import MethodName

    settings = load_settings(config)
    for method, build in preflight(settings).items():
        for model in load_method(MethodName(method)).models:  # a site's own were tried as they were loaded
            try_model(model)
        print(f"ok     {method}: version and model hash {build}")
    print(f"ok     settings: {settings.dicom.ae_title} on {settings.dicom.host}:{settings.dicom.port}")
    senders = ", ".join(sender.ae_title for sender in settings.senders)
    print(f"ok     senders: {senders or 'any program on this machine'}")
    faults = check_ports(settings) + check_storage(settings)
    for fault in faults:
        print(f"FAULT  {fault}")
    if not faults:
        print(f"ok     storage: {settings.data_dir}, with {'Postgres' if settings.database else 'SQLite'}")
    with ThreadPoolExecutor(16) as threads:
        probes = list(threads.map(lambda each: probe(settings.dicom.ae_title, each), settings.destinations))
    for destination, found in zip(settings.destinations, probes, strict=True):
        line = f"{'FAULT' if found.faults else 'ok':6} {destination.name}: {found.answer}"
        if found.accepted is not None:
            line += f"; accepts {', '.join(sorted(found.accepted)) or 'no kind of result'}"
        elif not found.faults:
            line += "; STOW-RS does not tell which kinds it accepts"
        print(printable(". ".join([line, *found.faults])))
    if settings.silent or not settings.destinations:
        print(
            "note   nothing will be sent: "
            + ("silent mode is on" if settings.silent else "no destination is set")
        )
    raise typer.Exit(1 if faults or any(found.faults for found in probes) else 0)


def health(config: Config = None) -> None:
    """Exit with 0 if this machine's node is running and well, as a container's health check asks."""
    import socket

    import httpx

    from node.settings.file import load_settings

    settings = load_settings(config)
    web, dicom = settings.web, settings.dicom
    loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}
    try:
        if web.enabled:
            scheme = "https" if web.certificate else "http"
            url = httpx.URL(
                scheme=scheme, host=loopback.get(web.host, web.host), port=web.port, path="/health"
            )
            # Its own port, and nothing secret: the certificate bears the public name, and is not checked.
            response = httpx.get(url, verify=False, trust_env=False)
            if response.status_code != 503:
                response.raise_for_status()
            faults = response.json()["faults"]
        else:
            socket.create_connection((loopback.get(dicom.host, dicom.host), dicom.port), 5).close()
            faults = _receiving_faults(settings)
    except (OSError, NodeError, httpx.HTTPError) as error:
        faults = [str(error).partition("\n")[0]]
    if faults:
        print(f"not well: {'; '.join(faults)}")
        raise typer.Exit(1)
    print("ok")


def _receiving_faults(settings: "Settings") -> list[str]:
    from node.flow.receive.readiness import receiving_faults
    from node.state.database.opening import open_database
    from node.state.store.opening import open_store

    return receiving_faults(open_database(settings), open_store(settings))
