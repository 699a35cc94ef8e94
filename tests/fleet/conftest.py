import pytest

from lab.cluster import Cluster
from lab.network import Lab


@pytest.fixture(scope="module")
def cluster():
    with Lab() as lab:
        yield Cluster(lab.namespace("fleet"))
