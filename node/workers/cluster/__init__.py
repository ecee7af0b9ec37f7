"""Analysis on other machines, through Dask distributed. This module is light; the others need the extra."""

from node.dicom.network.tls import tls_context
from node.settings.base import SettingsError
from node.settings.cluster import Cluster, require_cluster_extra
from node.settings.model import Settings
from node.workers.base import Workers


def check_cluster(settings: Settings) -> Cluster:
    if (cluster := settings.cluster) is None:
        raise SettingsError("The settings need a [cluster] section with its tls; is --config missing?")
    require_cluster_extra("distributed")
    authorities = set(tls_context(cluster.tls, server=False).get_ca_certs(binary_form=True))
    for other in (settings.dicom.tls, *(destination.tls for destination in settings.destinations)):
        if other and authorities & set(tls_context(other, server=False).get_ca_certs(binary_form=True)):
            raise SettingsError(
                "cluster.tls.ca: the cluster needs an authority of its own. Any certificate that it signs can "
                "run code on the workers, and this one also signs those of DICOM peers"
            )
    return cluster


def cluster_workers(settings: Settings) -> Workers:
    cluster = check_cluster(settings)
    from node.workers.cluster.client import ClusterWorkers

    return ClusterWorkers(settings, cluster)
